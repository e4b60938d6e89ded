"""From LLVM IR to clnb's own."""
