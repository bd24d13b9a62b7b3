# @package _global_
# The small voice embedding that ships in the package.
defaults:
  - override /data: speakers
  - override /model: voiceprint

run_name: voiceprint
task: lipsplit.training.tasks.voiceprint.VoiceprintTask
data:
  segment_seconds: 1.2
  speeds: [0.82, 0.91, 1.0, 1.1, 1.2]  # played at another speed, a speaker counts as another person
  batch_size: 96
  workers: 0
  passes: 20  # through the voices in an epoch
  validation_share: 0.05
  validation_passes: 12
loss:
  margin: 0.2
  scale: 28.0
optimizer:
  _target_: lipsplit.training.muon.Muon
  lr: 3.0e-3
  weight_decay: 0.1
scheduler:
  warmup_share: 0.05
  decay: cosine
trainer:
  max_epochs: 10
