# What every experiment starts from. An experiment chooses its own data and model, and changes any of this.
defaults:
  - job
  - _self_
  - training: default
  - data: libri2mix
  - model: tfgridnet
  - trainer: default
  - experiment: separator_libri2mix

run_name: ???
out: runs/${run_name}
fit: null  # a function of (config, progress), for what is fitted at once and needs no task
seed: 0
allow_imports: []  # packages whose classes the weights that this run reads may name

data:
  validation_share: 0.1  # where the corpus has no validation set
  skip_bad: false  # leave out what the data check finds unusable, rather than stop
