"""The review, in which the model learns from its memory and the rows that have come since."""
