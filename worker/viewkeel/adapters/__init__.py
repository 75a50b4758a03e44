"""The outside world: Kafka, data files, checkpoints, Prometheus."""
