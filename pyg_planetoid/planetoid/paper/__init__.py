"""Algorithm 2: training as published."""
