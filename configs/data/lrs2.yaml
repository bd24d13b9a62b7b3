_target_: lipsplit.data.corpora.talking_faces.lrs2
name: lrs2
corpus: lrs2
root: ${oc.env:LIPSPLIT_DATA,data}/lrs2  # holds the lists, and mvlrs_v1
subsets: [pretrain, train]
how_to_get: >-
  LRS2 is for academic use, by a form sent to the BBC (https://www.robots.ox.ac.uk/~vgg/data/lip_reading/).
  Put its lists beside mvlrs_v1, and pass data.root=FOLDER.
