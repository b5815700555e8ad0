"""The protocol of `fit`, a file to a stage: read, split, select, measure, refit, record."""
