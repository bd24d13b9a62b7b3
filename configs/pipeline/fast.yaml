# Only what ships in the package: a small TF-GridNet, and the light AV-CLIP on lip landmarks.
name: fast
separator: lipsplit:small_gridnet
precision: auto  # bf16 where the hardware is built for it
window_seconds: 4.0
overlap_seconds: 0.8
votes:
  lips:
    weights: lipsplit:avclip_landmarks
    options:
      max_lag_frames: 10
  voice:
    weights: lipsplit:voiceprint
