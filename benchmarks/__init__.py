"""Benchmarks of mrfield beside its peers: ``python -m benchmarks --help``."""
