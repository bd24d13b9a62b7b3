# @package _global_
# SFA section 3: AV-CLIP on LRS3. The paper gives the batch, the optimiser, its rate and the schedule; the rest is ours.
defaults:
  - override /data: lrs3
  - override /model: avclip

run_name: avclip_lrs3
task: lipsplit.training.tasks.avclip.AVClipTask
data:
  batch_size: 128
  piece_seconds: 6.0  # the backbones see up to so much of a clip at once
  segment_seconds: 4.0  # and the loss up to so much of that
  validation_share: 0.02
  validation_passes: 1
  features: null  # a folder in which to cache what the frozen backbones give
  degrade_probability: 0.0  # of a training video being degraded as the challenge's track 2 is
  most_clips: null  # use only so many, spread over the corpus
  shuffle_audio: false  # a control: train each face against another clip's voice, moved in time
  separator: runs/separator_remix  # for the challenge's remix, whose validation is on separated speech
optimizer:
  _target_: torch.optim.AdamW
  lr: 1.0e-4
  weight_decay: 0.01
scheduler:
  warmup_share: 0.1
  decay: cosine
trainer:
  max_epochs: 100
