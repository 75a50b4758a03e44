"""The mathematics: arrays in, arrays out. No clock, files, logs or Kafka."""
