# @package _global_
# What every task shares. An experiment that is fitted at once leaves this out.
task: ???  # a subclass of lipsplit.training.task.Task
init_from: null  # weights to start from: a run folder, a weights folder or a hub id
save_every_minutes: 10  # besides after every validation
max_skipped_steps: 25  # in a row, for gradients that are not finite
tf32: true  # on a GPU, multiply matrices with a 10-bit mantissa, as cuDNN's LSTMs and convolutions do anyway
compile: false  # torch.compile a separator for its training steps, after a wait at the first
validate_first: false  # also before the first step, so that the best weights are never worse than init_from's
average_decay: 0.0  # above 0, the decay of an EMA of the weights, which is validated and kept as the best

data:
  batch_size: ???  # over all devices
  workers: 4  # processes for each device
  passes: 1  # through the items in an epoch
  cache: runs/cache  # decoded speech and tracked faces, which runs share

optimizer:
  _target_: torch.optim.Adam
  lr: ???

scheduler:
  warmup_steps: 0
  warmup_share: 0.0  # of the run
  decay: none  # or cosine, or linear
  decay_share: 1.0  # the last part of the run, over which the rate decays; at most all that follows warmup_share
  patience: null  # the rate is reduced after this many validations with no improvement, and one more
  factor: 0.5  # of a reduction
  budget_minutes: null  # of training in all the run's jobs; ends the run, and sets the pace of the warm-up and decay
