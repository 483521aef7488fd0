"""Collective classification."""
