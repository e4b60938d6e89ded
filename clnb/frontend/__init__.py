"""From OpenCL C or LLVM IR to clnb's own IR. The only user of clang and llvmlite."""
