"""Spectral features that the networks take as input."""
