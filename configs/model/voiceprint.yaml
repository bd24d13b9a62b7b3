architecture: voiceprint
bands: 80
channels: 224
blocks: 4
width: 128
