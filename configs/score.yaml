defaults:
  - job
  - data: challenge_dev
  - recogniser: fun_asr
  - _self_

out: runs/${data.name}  # where the estimates are, and where the scores go
# A list out of si_sdr, pesq, stoi, utmos, dnsmos, cer, spk_sim, sdr, estoi. null is every one whose model can be had.
metrics: null
compare: []  # other folders of estimates, to be compared with `out` item by item
trained_on: []  # metrics that were also training losses; the report marks them

# Each is a hub id, a folder or the file of weights.
utmos_model: sarulab-speech/UTMOSv2
speaker_model: Wespeaker/wespeaker-cnceleb-resnet34-LM
cer_ignore_case: false  # the organisers keep case

cache: ${out}/score_cache.sqlite  # null for none
workers: null  # processes for the metrics that need no GPU; null is one for each core
device: auto  # for UTMOSv2, the recogniser and the speaker embedding
batch_size: 8
seed: 0  # for UTMOSv2's crops and the bootstrap
worst_clips: 8  # how many the report plays
