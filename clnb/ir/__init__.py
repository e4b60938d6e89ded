"""clnb's own IR: scalar SSA values in basic blocks."""
