_target_: lipsplit.data.corpora.speakers.speakers
name: speakers
root: ${oc.env:LIPSPLIT_DATA,data}/speakers
