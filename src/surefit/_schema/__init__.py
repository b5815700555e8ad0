"""What each column is, and from a frame of cells to the rows of numbers that a model takes."""
