"""The sampler of heights, slopes and lines."""
