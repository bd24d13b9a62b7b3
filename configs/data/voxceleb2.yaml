_target_: lipsplit.data.corpora.talking_faces.voxceleb2
name: voxceleb2
root: ${oc.env:LIPSPLIT_DATA,data}/voxceleb2
subsets: [dev]
