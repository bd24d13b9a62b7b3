_target_: lipsplit.data.corpora.talking_faces.lrs3
name: lrs3
root: ${oc.env:LIPSPLIT_DATA,data}/lrs3
subsets: [pretrain, trainval]
