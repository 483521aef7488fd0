"""The ``pyg-planetoid`` command."""
