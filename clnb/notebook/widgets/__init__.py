"""The widgets. `base.py` has what they share."""
