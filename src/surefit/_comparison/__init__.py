"""What `compare` and `diagnose` do: cross-validation with no test rows."""
