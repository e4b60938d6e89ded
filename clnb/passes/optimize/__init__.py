"""Passes that only make code smaller or faster."""
