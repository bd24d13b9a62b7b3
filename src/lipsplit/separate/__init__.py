"""Audio-only speech separation, in overlapping windows."""
