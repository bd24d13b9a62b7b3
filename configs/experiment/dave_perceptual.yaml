# @package _global_
# DAVE Table 2, row 4: STOI, PESQ and UTMOSv2 are added. Row 5 is these weights in pipeline=dave, and trains nothing.
defaults:
  - dave_speaker

run_name: dave_perceptual
init_from: runs/dave_speaker
losses:
  stoi:
    _target_: lipsplit.losses.stoi.StoiLoss
    gradient_share: 0.1
    weight: null
  pesq:
    _target_: lipsplit.losses.pesq.PesqLoss
    gradient_share: 0.1
    weight: null
  utmos:
    _target_: lipsplit.losses.utmos.UtmosLoss
    model: sarulab-speech/UTMOSv2
    gradient_share: 0.1
    weight: null
