# @package _global_
# SFA section 3: TF-GridNet on Libri2Mix, before fine-tuning on remix.
defaults:
  - override /data: libri2mix
  - override /model: tfgridnet

run_name: separator_libri2mix
task: lipsplit.training.tasks.separator.SeparatorTask
data:
  segment_seconds: 4.0
  batch_size: 2
  dynamic_mixing: false  # pair the training sources anew for every item
  spread_db: 5.0  # ours: how much louder or softer the second voice may be, when mixing
loss: null  # a main loss in place of SI-SNR, by its _target_
losses: {}  # auxiliary ones
score: si_snr  # picks the best weights; or snr, which also counts the level
optimizer:
  lr: 5.0e-4
scheduler:
  patience: 1  # halves at the second epoch with no improvement
trainer:
  max_epochs: 100
