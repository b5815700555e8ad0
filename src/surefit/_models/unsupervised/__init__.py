"""Learning without a target: clusters, fewer dimensions, and how odd a row is."""
