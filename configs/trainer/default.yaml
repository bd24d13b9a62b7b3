# Arguments of Lightning's Trainer. Add any other with +trainer.NAME=VALUE.
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto  # DDP on more than one device
precision: 32-true  # or bf16-mixed, or 16-mixed
max_epochs: 100
max_steps: -1
max_time: null  # DD:HH:MM:SS; ends this job so long after its start, and the same command carries on
limit_train_batches: null
limit_val_batches: null
val_check_interval: null  # a number of batches, counted across epochs, or a share of an epoch
check_val_every_n_epoch: 1
accumulate_grad_batches: 1
gradient_clip_val: 5.0
log_every_n_steps: 10
logger: null  # Lightning loggers, beside metrics.csv and tensorboard/; false for none at all
callbacks: null
fast_dev_run: false  # one step and one validation, of which nothing is saved
