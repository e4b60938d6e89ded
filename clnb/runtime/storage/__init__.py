"""The memory behind device arrays: who owns it, how views lie in it, and who else may use it."""
