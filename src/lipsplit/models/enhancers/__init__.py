"""DAVE's speech enhancer and its scene router."""
