_target_: lipsplit.data.corpora.talking_faces.voxceleb2
name: voxceleb2
corpus: voxceleb2
root: ${oc.env:LIPSPLIT_DATA,data}/voxceleb2
subsets: [dev]
how_to_get: >-
  VoxCeleb2 comes from Oxford's Visual Geometry Group (https://www.robots.ox.ac.uk/~vgg/data/voxceleb/).
  Its videos are needed, and not the release with audio only. Pass data.root=FOLDER.
