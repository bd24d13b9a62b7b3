"""Composes separation and association."""
