"""Layers and solvers that several methods share."""
