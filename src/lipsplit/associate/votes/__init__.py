"""Votes: scores of how well a separated stream fits a face."""
