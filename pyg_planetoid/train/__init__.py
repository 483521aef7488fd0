"""Building, fitting and scoring models."""
