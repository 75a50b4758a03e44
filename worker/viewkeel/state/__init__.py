"""A stream's state as verified bytes, for checkpoints and state topics alike."""
