# SFA does not say which Libri2Mix it used. These choices are ours.
_target_: lipsplit.data.corpora.libri2mix.libri2mix
name: libri2mix
root: ${oc.env:LIPSPLIT_DATA,data}/libri2mix
split: train-360  # or train-100
validation_split: dev
mode: min
mixture: mix_clean  # or mix_both, with noise
