"""Many runs of the library's own algorithms, and what can be concluded from them."""
