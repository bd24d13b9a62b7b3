# @package _global_
# SFA section 3: AV-CLIP fine-tuned on the challenge's dev remix. The paper gives no settings, so these are ours.
defaults:
  - avclip_lrs3
  - override /data: challenge_dev
  - override /model: inherited

run_name: avclip_remix
init_from: runs/avclip_lrs3
data:
  batch_size: 32
  validation_share: 0.1  # as separator_remix has it, so that both hold out the same sources
optimizer:
  lr: 1.0e-5
trainer:
  max_epochs: 30
