# Reads pixels as SFA's AV-CLIP does, and needs no download. For trying things out.
architecture: avclip
audio:
  architecture: log_mel
  channels: 32
  blocks: 2
  width: 32
video:
  architecture: lip_pixels
  frozen: false
  channels: 4
  pixel_mean: 0.4161
  pixel_deviation: 0.1688
  crop: {size: 32, scale: 0.6, drop: 0.22, smoothing_frames: 13}
  transformer: {layers: 1, heads: 2, feed_forward: 64, dropout: 0.1}
  window_frames: 100
