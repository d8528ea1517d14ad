"""NIR to NIR, a file for each pass."""
