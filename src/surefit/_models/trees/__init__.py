"""One decision tree, and averages of many."""
