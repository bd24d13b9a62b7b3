_target_: lipsplit.data.corpora.av_2mix.av_2mix
name: voxceleb2_2mix
original: voxceleb2
root: ${oc.env:LIPSPLIT_DATA,data}/voxceleb2_2mix  # holds audio/wav16k/min
split: tt  # the test set; cv is the validation set, and tr trains with it
videos: null  # VoxCeleb2's own folder, for the faces; without it, separation is by sound alone
order: auto
