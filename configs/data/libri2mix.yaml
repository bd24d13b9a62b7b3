# SFA does not say which Libri2Mix it used. These choices are ours.
_target_: lipsplit.data.corpora.libri2mix.libri2mix
name: libri2mix
corpus: libri2mix
root: ${oc.env:LIPSPLIT_DATA,data}/libri2mix
split: train-360  # or train-100
validation_split: dev
mode: min
mixture: mix_clean  # or mix_both, with noise
how_to_get: >-
  Or let python recipes/sfa/run.py libri2mix fetch LibriSpeech and make it.
  To try every stage in minutes without it, run python recipes/sfa/run.py --small SAMPLES (see recipes/sfa/README.md).
