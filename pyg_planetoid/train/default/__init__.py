"""The default recipe of the Planetoid models."""
