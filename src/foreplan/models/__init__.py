"""Models fitted to experience."""
