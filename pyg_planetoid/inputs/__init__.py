"""Checked, canonical forms of what users pass in: edges, labels, features and numbers."""
