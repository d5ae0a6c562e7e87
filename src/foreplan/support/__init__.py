"""Tables, errors, threads and the bridge to Numba."""
