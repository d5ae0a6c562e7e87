"""Learn a model of a decision problem, plan in it, and know how far to trust the answer."""
