"""Models, one to a file, with their layers and losses."""
