"""Data and a scenario that need nothing but the installed package."""
