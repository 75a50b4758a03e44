"""Labelling a batch from what is known, which is all that most steps do."""
