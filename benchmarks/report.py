"""The printed table, and the description of the machine."""

import os
import platform
import re
from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Row

NAME_WIDTH = 56


def describe_machine() -> dict[str, str]:
    """Return the hardware and the versions that the figures depend on."""
    cpu_file = Path("/proc/cpuinfo")
    cpu_text = cpu_file.read_text() if cpu_file.exists() else ""
    models = re.findall(r"model name\s*: (.*)", cpu_text)
    vectors = [name for name in ("avx512f", "avx2", "asimd") if name in cpu_text.split()]
    processor = [models[0] if models else platform.machine(), f"{os.cpu_count()} cores"]
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "numba")]
    return {
        "hardware": ", ".join(processor + vectors[:1]),
        "software": ", ".join(
            [platform.system(), f"Python {platform.python_version()}", *libraries]
        ),
    }


def format_row(row: Row) -> str:
    """Return one line of the table."""
    name = f"  {row.name:<{NAME_WIDTH}}"
    if row.value is None:
        return f"{name} {row.status}: {row.note}"
    bounds = ((">=", row.at_least), ("<=", row.at_most))
    target = ", ".join(
        f"{sign} {_number(bound, row.unit)}" for sign, bound in bounds if bound is not None
    )
    verdict = {"met": "met", "missed": "MISSED"}.get(row.status, "")
    return f"{name} {_number(row.value, row.unit):>9} {row.unit:<7} {target:<14} {verdict}".rstrip()


def summarise(rows: Iterable[Row]) -> str:
    """Return the table's last line."""
    count = Counter(row.status for row in rows)
    return (
        f"Targets: {count['met']} met, {count['missed']} missed. "
        f"Skipped: {count['skipped']}. Failed cases: {count['failed']}."
    )


def _number(value: float, unit: str) -> str:
    value = 100 * value if unit == "%" else value
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
