# @package _global_
# A light AV-CLIP on landmarks that needs no pretrained model. These values are ours, not SFA's.
defaults:
  - override /data: grid
  - override /model: avclip_landmarks

run_name: avclip_landmarks
task: lipsplit.training.tasks.landmark_matcher.LandmarkMatcherTask
data:
  segment_seconds: 1.76
  edge_frames: 4
  augment: 1.0  # the probability of each kind
  batch_size: 32
  passes: 10  # through the clips in an epoch
  validation_share: 0.05
  validation_passes: 40
optimizer:
  _target_: torch.optim.AdamW
  lr: 3.0e-3
  weight_decay: 0.05
scheduler:
  warmup_share: 0.1
  decay: cosine
trainer:
  max_epochs: 30
