# @package _global_
# DAVE Table 2, row 2: the CER loss is added. losses/cer=whisper changes the recogniser.
defaults:
  - dave_baseline
  - /losses/cer: fun_asr
  - override /model: inherited

run_name: dave_cer
init_from: runs/dave_baseline
data:
  transcripts: true
  segment_seconds: 8.0  # ours: a transcript is of a whole item
losses:
  cer:
    gradient_share: 0.1  # ours: the paper gives no weights
    weight: null  # a number replaces the share, and 0 leaves the loss out
trainer:
  max_steps: 200000  # ours
