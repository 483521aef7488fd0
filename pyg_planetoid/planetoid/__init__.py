"""The three Planetoid models, their losses and their two training recipes."""
