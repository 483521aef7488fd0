"""How each method is sized, trained and asked for predictions."""
