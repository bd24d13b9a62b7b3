_target_: lipsplit.data.corpora.av_2mix.av_2mix
name: lrs2_2mix
original: lrs2
root: ${oc.env:LIPSPLIT_DATA,data}/lrs2_2mix  # holds audio/wav16k/min
split: tt  # the test set; cv is the validation set, and tr trains with it
videos: null  # LRS2's own folder, for the faces; without it, separation is by sound alone
order: auto
