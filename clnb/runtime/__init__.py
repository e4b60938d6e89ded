"""Devices, memory and launches. The only user of the `vulkan` package."""
