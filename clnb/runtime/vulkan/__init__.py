"""The only user of the `vulkan` package. Importing a module here may fetch a Vulkan loader."""
