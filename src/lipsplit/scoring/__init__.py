"""Scoring a folder of estimates as the challenge's organisers do, comparing folders, and packing a submission."""
