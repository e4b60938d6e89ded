"""What a recorded launch did: its accesses, and their cost."""
