"""Neural networks, for tables and for images."""
