"""The updates that learning and planning share."""
