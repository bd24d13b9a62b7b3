# TIGER-M, DAVE section 3.1: 2,557,228 parameters.
architecture: tiger
channels: 256
hidden: 512
repeats: 12
depth: 5
fft_size: 640
hop: 160
recompute: true  # in training, keep one path's activations at a time
