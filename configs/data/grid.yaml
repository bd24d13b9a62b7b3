_target_: lipsplit.data.corpora.talking_faces.grid
name: grid
corpus: grid
root: ${oc.env:LIPSPLIT_DATA,data}/grid
subsets: [trainval]  # not used for the corpus as released, whose folders are s1, s2, ...
how_to_get: >-
  Unpack the GRID corpus's s1.zip, s2.zip, ... there (https://zenodo.org/records/3625687), or pass data.root=FOLDER.
  Any MP4 videos of one talking face will do, in folders as above.
