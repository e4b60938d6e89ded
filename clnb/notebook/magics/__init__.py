"""The magics, and the reading of their options."""
