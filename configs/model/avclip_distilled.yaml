# The video encoder is the teacher's.
architecture: avclip
centre_frames: 15
audio:
  architecture: log_mel
  bands: 48
  channels: 192
  blocks: 6
  width: 32
  high_pass: true
