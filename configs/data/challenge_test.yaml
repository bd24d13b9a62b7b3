_target_: lipsplit.data.corpora.challenge.challenge
name: challenge_test
root: ${oc.env:LIPSPLIT_DATA,data}/challenge
split: test
tracks: null  # every track that is there, or a list such as [1]
scenes: [mix, remix]
