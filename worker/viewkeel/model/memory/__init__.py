"""What a model keeps of the rows that it has seen."""
