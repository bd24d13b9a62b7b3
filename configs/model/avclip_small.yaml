# SFA's AV-CLIP at a size that a CPU can train: four layers of wav2vec 2.0, and a narrow ResNet learnt from nothing.
defaults:
  - avclip

audio:
  pretrained: facebook/wav2vec2-base-960h
  layers: 4
  width: 64
video:
  pretrained: null
  frozen: false
  channels: 8
  crop: {size: 40, scale: 0.6, drop: 0.22}
  transformer: {layers: 1, heads: 4, feed_forward: 128, dropout: 0.0}
