"""The model and the policy that every other package shares."""
