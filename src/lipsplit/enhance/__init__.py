"""What may be done to the voices once they are separated: denoising, and a change of level."""
