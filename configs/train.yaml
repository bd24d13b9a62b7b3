defaults:
  - job
  - data: grid
  - model: avclip_landmarks
  - trainer: default
  - _self_
  - experiment: avclip_landmarks

run_name: ???
out: runs/${run_name}
task: ???  # a subclass of lipsplit.training.task.Task
seed: 0
init_from: null  # weights to start from: a run folder, a weights folder or a hub id
