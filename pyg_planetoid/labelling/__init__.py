"""What to label next, which labels to check, and why a node got its class."""
