_target_: lipsplit.data.corpora.talking_faces.lrs3
name: lrs3
corpus: lrs3
root: ${oc.env:LIPSPLIT_DATA,data}/lrs3
subsets: [pretrain, trainval]
how_to_get: >-
  LRS3 comes from Oxford's Visual Geometry Group (https://www.robots.ox.ac.uk/~vgg/data/lip_reading/), and is reported
  withdrawn. If you have it, pass data.root=FOLDER. If not, use data=lrs2, data=voxceleb2 or data=grid, which is free.
  To try every stage in minutes without it, run python recipes/sfa/run.py --small SAMPLES (see recipes/sfa/README.md).
