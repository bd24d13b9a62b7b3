"""Matching voices to faces."""
