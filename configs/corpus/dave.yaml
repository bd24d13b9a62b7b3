# DAVE-Corpus, DAVE section 2. Values that the paper does not give are marked as ours.
name: dave
seed: 0
root: ${oc.env:LIPSPLIT_DATA,data}
meetings:  # null leaves one out
  alimeeting: ${corpus.root}/alimeeting
  misp: ${corpus.root}/misp
  aishell4: ${corpus.root}/aishell4
screening:
  seconds: [2.0, 15.0]
  least_snr_db: 25.0
  most_silence: 0.35
  longest_pause_seconds: 3.0  # ours: so that no crop is all pause
pairing:
  embedder: wespeaker  # or voiceprint, with weights=lipsplit:voiceprint
  weights: Wespeaker/wespeaker-cnceleb-resnet34-LM  # ours: the paper names no encoder
  most_similar: 0.5
synthetic:
  count: 199998
  seconds: [4.0, 8.0]
  gain_db: [-3.0, 3.0]
  test_count: 500  # ours: for Table 1, from speakers that training never hears
  test_speaker_share: 0.05
rooms:
  share: 0.5
  count: 5000  # ours: the mixtures draw from these
  length_metres: [3.0, 8.0]
  width_metres: [3.0, 7.0]
  height_metres: [2.5, 3.5]
  rt60_seconds: [0.2, 0.4]
noise:
  root: ${corpus.root}/musan  # null for no noise
  snr_db: [12.0, 30.0]
remix:
  root: ${corpus.root}/challenge  # also the validation set
  tracks: null  # every track that is there, or a list such as [1]
  count: 8000
  validation_share: 0.14  # of the dev sources; the paper holds out 150 clips, which is 14% of the 1,098
replay:
  root: ${corpus.root}/echoset
  count: 11413
