# @package _global_
# AV-CLIP on Whisper's frozen encoder and on landmarks, which avclip_distilled then learns from.
defaults:
  - avclip_landmarks
  - override /model: avclip_teacher

run_name: avclip_teacher
data:
  segment_seconds: 2.2
  edge_frames: 5
  augment: 0.5
  batch_size: 24
  validation_passes: 10
optimizer:
  lr: 5.0e-3
trainer:
  max_epochs: 4
