"""Tasks whose answer is a label image."""
