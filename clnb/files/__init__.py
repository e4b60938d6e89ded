"""Writing files safely, and the one disk cache. Every other room may use these."""
