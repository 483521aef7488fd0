"""What a long job needs around it: its processes, its checkpoints, its files and its memory."""
