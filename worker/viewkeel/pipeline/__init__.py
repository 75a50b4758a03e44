"""Pooling rows, stepping models and committing. Talks to small protocols only."""
