# @package _global_
# The matcher that ships in the package: a light audio encoder learns the teacher's embeddings on many speakers.
defaults:
  - override /data: speakers
  - override /model: avclip_distilled

run_name: avclip_distilled
task: lipsplit.training.tasks.distillation.DistillationTask
teacher: runs/avclip_teacher
data:
  segment_seconds: 2.0
  batch_size: 32
  passes: 40  # through the speakers in an epoch
  validation_share: 0.03
  validation_passes: 20
optimizer:
  _target_: lipsplit.training.muon.Muon
  lr: 3.0e-3
  weight_decay: 0.05
scheduler:
  warmup_share: 0.03
  decay: linear
  decay_share: 0.7
trainer:
  max_epochs: 8
