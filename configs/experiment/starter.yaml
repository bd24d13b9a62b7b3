# @package _global_
# The small separator that ships in the package, trained further. These values are ours, and untuned.
defaults:
  - /scenes: default
  - override /data: speakers
  - override /model: inherited

run_name: starter
task: lipsplit.training.tasks.separator.SeparatorTask
init_from: lipsplit:small_gridnet  # to start from nothing: init_from=null model=tfgridnet_small
validate_first: true
average_decay: 0.998
loss:
  _target_: lipsplit.losses.log_error.LogErrorLoss
score: snr  # that loss with its sign changed
data:
  noise: ${oc.env:LIPSPLIT_DATA,data}/noise
  segment_seconds: 3.0
  batch_size: 12
  alike_share: 0.3
  validation_share: 0.03
optimizer:
  _target_: lipsplit.training.muon.Muon
  lr: 2.0e-3
  betas: [0.9, 0.99]
  weight_decay: 0.03
scheduler:
  budget_minutes: 60
  warmup_steps: 100
  decay: linear
  decay_share: 0.6
trainer:
  max_epochs: -1
  val_check_interval: 1000
