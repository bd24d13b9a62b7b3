# @package _global_
# DAVE section 3.2: SyncNet fine-tuned contrastively. The paper gives no data or settings, so all of these are ours.
defaults:
  - avclip_remix
  - override /model: syncnet

run_name: dave_syncnet
task: lipsplit.training.tasks.syncnet.SyncNetTask
init_from: null
temperature: 0.07
data:
  batch_size: 16
  segment_seconds: 1.2  # 26 windows for each to choose among
  separator: runs/dave_perceptual
trainer:
  max_epochs: 20
