"""A seeded campaign of faults against real workers and three real brokers: `make chaos`."""
