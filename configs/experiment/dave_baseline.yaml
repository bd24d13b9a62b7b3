# @package _global_
# DAVE Table 2, row 1: TIGER-M from scratch on DAVE-Corpus, with SI-SDR alone (section 4).
defaults:
  - separator_libri2mix
  - override /data: dave
  - override /model: tiger_m

run_name: dave_baseline
data:
  segment_seconds: 3.0
  batch_size: 16  # the paper has 2 on each of 8 GPUs
optimizer:
  lr: 1.0e-3
scheduler:
  warmup_steps: 1000
  patience: 3
trainer:
  val_check_interval: 4000
  max_epochs: -1
  max_steps: 400000  # ours: 29 epochs
