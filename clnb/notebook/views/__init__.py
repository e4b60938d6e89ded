"""The inspector's views: for each, plain data for its script to draw, and a static form."""
