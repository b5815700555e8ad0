"""What is suspect in a table."""
