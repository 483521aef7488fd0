"""What a long job needs around it: its processes, its checkpoints and its files."""
