"""Programs in files: clnb's own format, and modules that clspv built."""
