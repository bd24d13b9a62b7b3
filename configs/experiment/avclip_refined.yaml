# @package _global_
# The matcher that ships in the package: its video encoder learns the distilled audio encoder, on worse landmarks.
defaults:
  - avclip_teacher
  - override /model: inherited

run_name: avclip_refined
init_from: runs/avclip_distilled
frozen_audio: true  # one speaker's clips would undo what it has learnt from many
data:
  augment: 0.8
optimizer:
  lr: 3.0e-3
trainer:
  max_epochs: 2
