# @package _global_
# The small separator that ships in the package, trained further. These values are ours, and untuned.
defaults:
  - override /data: speakers
  - override /model: inherited

run_name: starter
task: lipsplit.training.tasks.starter.StarterTask
init_from: lipsplit:small_gridnet  # to start from nothing: init_from=null model=tfgridnet_small
validate_first: true
average_decay: 0.998
data:
  noise: ${oc.env:LIPSPLIT_DATA,data}/noise  # recordings with no speech in them; null for synthetic hiss alone
  segment_seconds: 3.0
  batch_size: 12
  alike_share: 0.3  # of the items pair two similar voices
  voiceprint: lipsplit:voiceprint  # says which are similar
  validation_share: 0.03
  validation_items: 240
scenes:
  speed_change: 0.12  # played faster or slower, a voice passes for another person's
  level_gap_db: 10.0  # at most
  pause_share: 0.2  # of the voices start late or stop early
  together_share: 0.15  # both start or stop at one moment, which also makes long silences
  alone_share: 0.06  # one talker, so the other reference is silence
  room_share: 0.6
  rt60_seconds: [0.15, 0.8]
  direct_db: [-8.0, 10.0]  # the direct sound over the reverberation: from a distant microphone to a near one
  snr_db: [5.0, 45.0]
  narrow_share: 0.2  # cut off between 3.4 and 7.6 kHz
  codec_share: 0.2
optimizer:
  _target_: lipsplit.training.muon.Muon
  lr: 2.0e-3
  betas: [0.9, 0.99]
  weight_decay: 0.03
scheduler:
  budget_minutes: 60
  warmup_steps: 100
  decay: linear
  decay_share: 0.6
trainer:
  max_epochs: -1
  val_check_interval: 1000
