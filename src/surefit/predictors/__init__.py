"""What training leaves, as plain data that can predict."""
