defaults:
  - job
  - corpus: dave
  - recogniser: fun_asr
  - _self_

out: ${oc.env:LIPSPLIT_DATA,data}/${corpus.name}  # where train.py looks for it
transcribe: true  # for the CER loss; can be left to a later run
wavs: []  # subsets to write as WAV files too, out of synthetic, remix, replay, validation, synthetic_test
workers: null  # processes; null is one for each core
device: auto  # for the speaker embedding and the recogniser
devices: 1  # how many GPUs transcribe, counting from `device`; on a CPU, how many processes
batch_size: 32  # references that are transcribed at once on each
