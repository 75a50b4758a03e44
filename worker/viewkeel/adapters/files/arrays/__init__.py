"""Formats that hold named arrays."""
