# Arguments of Lightning's Trainer. Add any other with +trainer.NAME=VALUE.
accelerator: auto
devices: 1
precision: 32-true
max_epochs: 100
max_steps: -1
limit_train_batches: null
limit_val_batches: null
accumulate_grad_batches: 1
gradient_clip_val: 5.0
log_every_n_steps: 10
