"""Submissions to the Real-World AVSE Challenge."""
