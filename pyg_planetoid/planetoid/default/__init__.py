"""The default training recipe."""
