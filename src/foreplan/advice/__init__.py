"""Plans made from a log."""
