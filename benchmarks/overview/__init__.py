"""Every public feature beside its best peer; see docs/benchmarks.md."""
