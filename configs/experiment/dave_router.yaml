# @package _global_
# DAVE section 3.3: the scene router. The paper says only "spectral statistics", so the model and these values are ours.
defaults:
  - override /data: challenge_dev
  - override /training: null
  - override /model: null
  - override /trainer: null

run_name: dave_router
fit: lipsplit.training.fits.router.fit
bands: 16
penalty: 1.0  # on half the squared weights, against the loss summed over the clips
data:
  validation_share: 0.2
