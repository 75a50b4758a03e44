"""Which streams are in memory, under one budget for the whole worker."""
