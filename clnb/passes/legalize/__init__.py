"""Passes that leave only what SPIR-V, the device and its driver can take."""
