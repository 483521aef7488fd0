"""The paper's feature baselines."""
