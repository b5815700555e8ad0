"""Which trial next; racing; choosing; ensembling."""
