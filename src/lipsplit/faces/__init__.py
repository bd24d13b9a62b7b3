"""Finding faces, following them, and joining their tracks into people."""
