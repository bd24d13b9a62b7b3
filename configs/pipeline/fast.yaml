# Only what ships in the package: a small TF-GridNet, and the light AV-CLIP on lip landmarks.
name: fast
separator: lipsplit:small_gridnet
precision: auto  # bf16 where the hardware is built for it
whole_seconds: 15.0  # longer recordings are cut into windows
window_seconds: 8.0
overlap_seconds: 1.4
votes:
  lips:
    weights: lipsplit:avclip_landmarks
    options:
      max_lag_frames: 50  # 2 s either way
      by_clarity: true
  voice:
    weights: lipsplit:voiceprint
