"""Separators: from a mixture to its sources."""
