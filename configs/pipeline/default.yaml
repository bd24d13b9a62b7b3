# What ships in the package: a small TF-GridNet, and the light AV-CLIP on lip landmarks.
name: default
separator: lipsplit:small_gridnet
window_seconds: 4.0
overlap_seconds: 0.8
votes:
  lips:
    weights: lipsplit:avclip_landmarks
    options:
      max_lag_frames: 10
  voice:
    weights: lipsplit:voiceprint
