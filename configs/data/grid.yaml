_target_: lipsplit.data.corpora.talking_faces.grid
name: grid
root: ${oc.env:LIPSPLIT_DATA,data}/grid
subsets: [trainval]  # not used for the corpus as released, whose folders are s1, s2, ...
