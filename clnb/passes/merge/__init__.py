"""Let one invocation do the work of several work-items of its group."""
