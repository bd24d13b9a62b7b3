"""Arguments, progress bars and error messages."""
