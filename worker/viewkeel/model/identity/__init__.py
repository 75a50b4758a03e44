"""Lasting label IDs: which group is which, and what to announce when that changes."""
