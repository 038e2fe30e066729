"""Point-based value iteration. Its sets grow and it watches the clock, so it runs on the host."""
