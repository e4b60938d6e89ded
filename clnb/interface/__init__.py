"""Plain data that the compiler, the runtime and the displays all read."""
