# @package _global_
# The small voice embedding that ships in the package.
defaults:
  - override /data: speakers
  - override /model: voiceprint

run_name: voiceprint
task: lipsplit.training.tasks.voiceprint.VoiceprintTask
data:
  segment_seconds: 1.2
  batch_size: 64
  workers: 0
  passes: 16  # through the voices in an epoch
  validation_share: 0.05
  validation_passes: 30
loss:
  margin: 0.15
  scale: 24.0
optimizer:
  _target_: torch.optim.AdamW
  lr: 3.0e-3
  weight_decay: 0.05
scheduler:
  warmup_share: 0.05
  decay: cosine
trainer:
  max_epochs: 16
