"""A seeded campaign of faults against real workers and a real broker: `make chaos`."""
