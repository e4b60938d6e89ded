"""Read, verify and clean up LLVM IR, clang's or a user's.

`optimizer.py` also runs as a script, so no module here may have a standard module's name.
"""
