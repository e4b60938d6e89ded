"""What the debugger and the profiler show."""
