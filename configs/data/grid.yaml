name: grid
corpus: grid
root: ${oc.env:LIPSPLIT_DATA,data}/grid
subsets: [trainval]
how_to_get: >-
  Download the GRID corpus (Cooke et al., 2006) and save its clips so, as MP4 with sound,
  or pass data.root=FOLDER. Any videos of one talking face will do.
