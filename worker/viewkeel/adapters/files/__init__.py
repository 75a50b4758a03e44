"""Users' data files, read as ids, views and ground truth. `reading.read_dataset` is the way in."""
