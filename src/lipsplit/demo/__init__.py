"""The synthetic video of `lipsplit demo`."""
