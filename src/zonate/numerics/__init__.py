"""Fast loops: how kernels are compiled, and the matrix products built from them."""
