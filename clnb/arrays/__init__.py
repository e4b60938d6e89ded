"""Arithmetic, copies and reductions of device arrays, as kernels built on `elementwise`."""
