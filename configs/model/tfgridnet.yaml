# SFA section 3: 11,027,794 parameters.
architecture: tfgridnet
fft_size: 256  # 16 ms
hop: 128  # 8 ms
window: sqrt_hann
blocks: 6  # B
channels: 128  # D
hidden: 256  # H
kernel: 1  # I
stride: 1  # J
heads: 4  # L
query_channels: 8  # E
sources: 2
recompute: true  # in training, keep one block's activations at a time
