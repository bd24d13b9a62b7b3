_target_: lipsplit.data.corpora.libri2mix.libri2mix
name: libri2mix_test
root: ${oc.env:LIPSPLIT_DATA,data}/libri2mix
split: test
mode: min
mixture: mix_clean  # or mix_both, with noise
librispeech: null  # LibriSpeech's folder, for transcripts; they fit mode=max only
order: best  # there are no faces, so each estimate is scored against the source that it fits best
