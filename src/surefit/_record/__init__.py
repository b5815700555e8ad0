"""All that a finished run leaves, as plain data, and its file."""
