"""The test split and the folds."""
