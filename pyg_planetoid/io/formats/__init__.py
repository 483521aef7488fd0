"""Each format of file or frame, as a table."""
