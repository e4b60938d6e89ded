"""Make device arrays; and their arithmetic, copies and reductions, as generated kernels."""
