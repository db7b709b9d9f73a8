"""The experiments of Marroquin's paper and of Cremers's slides, run with this library."""

from mrfield.paper.experiments import Table, error_ratio, ising_example, table_1
from mrfield.paper.figures import FIGURES

__all__ = ["FIGURES", "Table", "error_ratio", "ising_example", "table_1"]
