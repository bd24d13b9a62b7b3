"""Corpora and augmentation."""
