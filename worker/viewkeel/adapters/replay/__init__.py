"""The worker's loop on files: data sets and recordings in, checkpoints and results out."""
