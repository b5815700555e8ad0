"""What the methods that look up nearby training rows have in common."""
