"""The challenge's metrics, one a file. Each takes mono float32 waves at 16 kHz and knows nothing of folders."""
