# Separate First, Then Associate: TF-GridNet, then AV-CLIP's mean cosine decides (equations 6 to 8).
name: sfa
separator: runs/separator_remix
# Ours: the paper separates whole clips, and so does this for any up to 15 seconds.
whole_seconds: 15.0
window_seconds: 12.0
overlap_seconds: 2.0
votes:
  lips:
    weights: runs/avclip_remix
    calibrated: false
    options:
      max_lag_frames: 0
how_to_train: >-
  SFA's weights are not published. python recipes/sfa/run.py trains them, through train.py experiment=separator_remix
  and experiment=avclip_remix; or name other runs as the separator and the matcher
