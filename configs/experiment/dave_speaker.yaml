# @package _global_
# DAVE Table 2, row 3: the speaker fidelity loss is added.
defaults:
  - dave_cer

run_name: dave_speaker
init_from: runs/dave_cer
losses:
  speaker:
    _target_: lipsplit.losses.speaker.SpeakerLoss
    model: Wespeaker/wespeaker-cnceleb-resnet34-LM
    gradient_share: 0.1
    weight: null
