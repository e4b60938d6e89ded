"""What clnb shows and does in Jupyter. `import clnb` loads none of it."""
