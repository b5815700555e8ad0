"""What is suspect in a table, and what its columns look like."""
