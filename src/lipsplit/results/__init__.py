"""What a pipeline gives back, and the files that it is saved as."""
