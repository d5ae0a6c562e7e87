"""Look ahead from one state, in any simulator."""
