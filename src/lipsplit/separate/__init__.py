"""Separation by ear."""
