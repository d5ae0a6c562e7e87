"""The Bellman equation, solved with a proven bound."""
