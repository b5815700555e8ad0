"""What the methods that grow trees share."""
