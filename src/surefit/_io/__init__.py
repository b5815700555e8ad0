"""From a file or a frame to a frame of cells, and back to a file."""
