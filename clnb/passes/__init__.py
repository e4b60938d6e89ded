"""Passes from IR to IR, and the analyses that they use."""
