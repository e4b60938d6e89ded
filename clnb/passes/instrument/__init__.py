"""Passes that make a kernel watch itself: checks and traces."""
