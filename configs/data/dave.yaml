# DAVE-Corpus, as `python prepare.py corpus=dave` stores it. Mixtures are rendered as they are read.
_target_: lipsplit.data.corpora.dave.dave
name: dave
root: ${oc.env:LIPSPLIT_DATA,data}/dave
subsets: [synthetic, remix, replay]  # an epoch holds each of their items once
additive: false  # without the rooms and the noise, as in Table 1
transcripts: false  # true needs a segment_seconds that holds whole synthetic items, 8.0
