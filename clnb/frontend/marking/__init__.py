"""Mark what the source does, before LLVM's passes blur its lines and variables."""
