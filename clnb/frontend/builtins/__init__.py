"""Calls to OpenCL's built-ins and LLVM's intrinsics, built from IR or found in the library."""
