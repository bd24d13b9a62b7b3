# DAVE (section 3): TIGER-M, four weighted votes, and selective enhancement. Values that the paper lacks say "ours".
name: dave
separator: runs/dave_perceptual
how_to_train: "`lipsplit train experiment=dave_perceptual` trains it, as the last stage of recipes/dave"
whole_seconds: 15.0  # ours
window_seconds: 10.0  # ours
overlap_seconds: 1.6  # ours
votes:  # a weight of 0 leaves a vote out
  voiceprint:
    weights: Wespeaker/wespeaker-cnceleb-resnet34-LM
    weight: 3.0
  stable_syncnet:
    weights: ByteDance/LatentSync-1.6
    weight: 1.5
    options:
      step_frames: 8  # ours: half a window
  syncnet:
    weights: ByteDance/LatentSync-1.5  # as released; runs/dave_syncnet once it is fine-tuned
    weight: 1.0
    options:
      step_frames: 1
  keypoints:
    weight: 0.7
scales: runs/dave_scales
fan: null  # FAN's weights, to place the landmarks anew; otherwise the challenge's own or the tracker's are used
enhance:
  router: runs/dave_router  # null enhances every clip
  denoiser: alibabasglab/MossFormerGAN_SE_16K
  gain: 6.0
