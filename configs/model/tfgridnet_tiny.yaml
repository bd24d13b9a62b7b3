# Learns something in minutes on a CPU. For trying things out.
defaults:
  - tfgridnet

fft_size: 512
hop: 256
blocks: 2
channels: 16
hidden: 32
kernel: 4
stride: 4
heads: 2
query_channels: 2
recompute: false
