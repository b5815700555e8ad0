"""What a model relies on, how it treats groups, and whether it still fits the data."""
