# What every job shares: Hydra keeps no folder and no log of its own, so `out` is all that is written.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs/sweep
