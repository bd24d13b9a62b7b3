"""Lightning modules and the training run."""
