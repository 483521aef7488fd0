"""The default recipe for any PyG model: as a loss, and through ``fit``."""
