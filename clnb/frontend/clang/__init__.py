"""From OpenCL C to unoptimised LLVM IR, with clang's diagnostics in our terms."""
