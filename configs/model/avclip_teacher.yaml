architecture: avclip
audio:
  architecture: whisper_encoder
  pretrained: openai/whisper-base
  layers: 3
  width: 32
  window_frames: 150
video:
  architecture: lip_motion
  channels: 48
  blocks: 2
  width: 32
