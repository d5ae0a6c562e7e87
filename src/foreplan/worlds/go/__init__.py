"""Go: its rules, its features and its playouts. The searchers and the updates are the general ones."""
