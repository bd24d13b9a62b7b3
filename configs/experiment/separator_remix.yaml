# @package _global_
# SFA section 3: the separator fine-tuned on the challenge's dev remix. The paper gives no settings, so these are ours.
defaults:
  - separator_libri2mix
  - override /data: challenge_dev
  - override /model: inherited

run_name: separator_remix
init_from: runs/separator_libri2mix
optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 30
