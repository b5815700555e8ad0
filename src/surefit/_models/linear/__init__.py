"""Linear models: least squares, generalised linear models and linear margins."""
