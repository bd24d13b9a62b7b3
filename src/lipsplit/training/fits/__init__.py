"""Small models that are fitted in one step, without the trainer."""
