"""Fitting into a real cluster: logging in, and creating and checking topics."""
