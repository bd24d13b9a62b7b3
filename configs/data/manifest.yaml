_target_: lipsplit.data.corpora.manifest.manifest
name: manifest
root: ${oc.env:LIPSPLIT_DATA,data}/manifest  # the CSV file, or a folder that holds manifest.csv
split: null  # train, dev or test: only the rows with that in their split column
order: auto  # `given` if s1.wav is meant to be source s1; `best` for a separator whose order is arbitrary
