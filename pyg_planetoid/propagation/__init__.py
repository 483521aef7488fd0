"""Moving values along edges: smoothing, the harmonic solution and neighbourhood summaries."""
