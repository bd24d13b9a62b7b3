# @package _global_
# DAVE section 3.2: "each vote is normalized". We divide its margin by the median size that it has on dev remix.
defaults:
  - /pipeline: dave
  - override /data: challenge_dev
  - override /training: null
  - override /model: null
  - override /trainer: null

run_name: dave_scales
fit: lipsplit.training.fits.scales.fit
device: auto
data:
  most_clips: 400  # to fit on, and as many held out; null for all
