"""The numerical work of trees: growing, pruning, and what leaves predict."""
