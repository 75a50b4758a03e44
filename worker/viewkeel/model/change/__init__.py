"""What is new in a stream: topics, drift, and views that have changed."""
