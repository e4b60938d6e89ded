"""The host's side of each instrument: its buffers, and the faults that it reads from them."""
