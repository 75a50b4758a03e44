"""State in Kafka: commit records, chunks of snapshots, and which partition has which stream."""
