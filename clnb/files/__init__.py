"""Reading and writing files safely, and the one disk cache."""
