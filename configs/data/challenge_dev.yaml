_target_: lipsplit.data.corpora.challenge.challenge
name: challenge_dev
root: ${oc.env:LIPSPLIT_DATA,data}/challenge
split: dev
tracks: null  # every track that is there, or a list such as [1]
scenes: [mix, remix]
