"""What the kernel methods have in common."""
