"""What a method may see of a graph: checked edges, features and labels, and which node is which."""
