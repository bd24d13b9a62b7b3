# @package _global_
# Puts the two references of any corpus in a simulated room, with noise. Shares are of the items.
data:
  noise: null  # a folder of recordings with no speech in them; null for synthetic hiss alone
  alike_share: 0.0  # of the items pair two similar voices, where the corpus has single speakers
  voiceprint: lipsplit:voiceprint  # the speaker embedding that says which are similar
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
