"""Networks that predict speech quality."""
