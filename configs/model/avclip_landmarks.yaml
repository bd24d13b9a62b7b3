architecture: avclip
audio:
  architecture: log_mel
  bands: 20
  channels: 64
  blocks: 4
  width: 32
video:
  architecture: lip_landmarks
  channels: 64
  blocks: 4
  width: 32
