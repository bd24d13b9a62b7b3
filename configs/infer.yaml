defaults:
  - job
  - data: challenge_test
  - pipeline: default
  - _self_

out: runs/${data.name}
separator: null  # in place of the pipeline's: a run folder, a weights folder or a hub id
matcher: null
streams: null  # a folder with each clip's two streams from any separator, which then only get their faces
allow_imports: []  # packages from which weights may name their model's class
device: auto
precision: fp32  # of the separator; bf16 is faster, and costs a little of every score
pipeline:
  precision: ${precision}
clips_per_batch: null  # 4 on a CPU, 128 on a GPU
shard: 1/1  # this run's part of the clips, such as 2/4 for the second of four GPUs
