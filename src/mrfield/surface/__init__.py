"""Surfaces with breaks, from noisy, sparse or holed data."""
