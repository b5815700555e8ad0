"""From bytes or a frame to a typed table, and from there to rows of numbers."""
