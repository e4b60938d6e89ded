"""Passes that turn pointers, arguments, images and printf into variables of SPIR-V."""
