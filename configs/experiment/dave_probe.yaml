# @package _global_
# DAVE Table 1: the published TIGER, fine-tuned. The paper gives no settings, so these are ours.
# data.additive=true data.subsets=[synthetic] is its row "Additive fine-tuned".
defaults:
  - dave_baseline
  - override /model: inherited

run_name: dave_probe
init_from: JusperLee/TIGER-speech
optimizer:
  lr: 1.0e-4
trainer:
  max_steps: 20000
