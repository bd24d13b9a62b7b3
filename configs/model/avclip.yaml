# SFA section 3: 19,439,105 trained parameters on two frozen backbones.
architecture: avclip
audio:
  architecture: wavlm
  pretrained: microsoft/wavlm-large  # a hub id or a folder; wav2vec 2.0 and HuBERT fit too
  layers: null  # how many are run. Ours: all
  width: 512
  window_frames: 150  # ours
video:
  architecture: lip_pixels
  pretrained: alibabasglab/lip_reading_resnet18  # a hub id, a folder or the file. Ours: SFA names none
  frozen: true
  channels: 64
  pixel_mean: 0.4161
  pixel_deviation: 0.1688
  # Ours: the lower face that this checkpoint was trained on, measured from the box around the landmarks.
  crop: {size: 112, scale: 0.9, drop: 0.12, smoothing_frames: 13}
  transformer: {layers: 6, heads: 8, feed_forward: 2048, dropout: 0.1}
  window_frames: 100  # ours
