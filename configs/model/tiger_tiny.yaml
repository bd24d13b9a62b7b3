# For trying the code, not for separating.
architecture: tiger
channels: 8
hidden: 8
repeats: 1
depth: 3
hop: 320
heads: 2
recompute: false
