"""The command line.

Help must be quick, so no module here imports NumPy or the library's layers when it is loaded:
they say ``import mrfield`` and reach the rest through its lazy attributes.
"""

from mrfield.cli.app import main, run

__all__ = ["main", "run"]
