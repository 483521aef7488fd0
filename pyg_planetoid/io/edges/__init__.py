"""From a table or a matrix to edges."""
