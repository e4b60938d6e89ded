"""What a module asks of Vulkan, and what a profile of devices offers, in Vulkan's own names."""
