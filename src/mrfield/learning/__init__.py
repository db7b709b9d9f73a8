"""Choosing a model's parameters from the image."""
