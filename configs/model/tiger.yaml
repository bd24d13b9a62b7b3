# TIGER as its authors published it: 821,932 parameters.
architecture: tiger
channels: 128
hidden: 256
repeats: 8
depth: 5
fft_size: 640
hop: 160
recompute: true  # in training, keep one path's activations at a time
