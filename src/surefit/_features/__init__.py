"""From rows to matrices, fitted inside each fold."""
