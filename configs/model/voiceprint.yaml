architecture: voiceprint
bands: 64
channels: 160
blocks: 4
width: 96
