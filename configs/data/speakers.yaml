_target_: lipsplit.data.corpora.speakers.speakers
name: speakers
corpus: speakers
root: ${oc.env:LIPSPLIT_DATA,data}/speakers
how_to_get: >-
  Give each speaker a folder of audio files, as LibriSpeech's train-clean-100 does, or pass data.root=FOLDER.
