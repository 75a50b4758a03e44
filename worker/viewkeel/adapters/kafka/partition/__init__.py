"""The work on one partition: taking it over, reading it, and committing to it."""
