"""``build_model``, ``fit`` and ``predict``: one way to run every method."""
