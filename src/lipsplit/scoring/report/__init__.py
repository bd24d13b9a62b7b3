"""Drawing a self-contained page of tables, charts and sound. It computes no scores."""
