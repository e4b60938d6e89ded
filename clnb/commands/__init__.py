"""What the commands of `clnb` do."""
