"""Images beyond memory: one model, applied to overlapping blocks by Dask."""

from mrfield.tiles.source import Source, is_lazy

__all__ = ["Source", "is_lazy"]
