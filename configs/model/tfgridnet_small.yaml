# The separator that ships in the package: 1,994,245 parameters.
defaults:
  - tfgridnet

fft_size: 512
hop: 256
blocks: 5
channels: 48
hidden: 96
kernel: 2
stride: 2
query_channels: 2
recompute: false
