"""Shapes learnt from silhouettes, found in images and followed through sequences."""
