_target_: lipsplit.data.corpora.talking_faces.lrs2
name: lrs2
root: ${oc.env:LIPSPLIT_DATA,data}/lrs2  # holds the lists, and mvlrs_v1
subsets: [pretrain, train]
