"""From tables of nodes to labels and features."""
