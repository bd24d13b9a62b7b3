"""Training tasks: a model, its data, its loss and its metrics."""
