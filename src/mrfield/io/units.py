"""Units of length, which every format spells in its own way."""

# Symbol: metres, then the full name that OME-Zarr uses, then other spellings.
_UNITS: dict[str, tuple[float, str, *tuple[str, ...]]] = {
    "Å": (1e-10, "angstrom"),
    "nm": (1e-9, "nanometer"),
    "µm": (1e-6, "micrometer", "um", "\u03bcm", "\\u00b5m", "micron", "microns"),
    "mm": (1e-3, "millimeter"),
    "cm": (1e-2, "centimeter"),
    "in": (0.0254, "inch", "inches"),
    "ft": (0.3048, "foot"),
    "m": (1.0, "meter", "metre"),
    "km": (1e3, "kilometer"),
}
_NO_UNIT = {"", "pixel", "pixels", "unknown", "none"}


def symbol(name: object) -> str | None:
    """The short name of a unit, or None if `name` says that there is none."""
    text = str(name).strip()
    if text.lower() in _NO_UNIT:
        return None
    return next((short for short, row in _UNITS.items() if text.lower() in row), text)


def full_name(unit: str | None) -> str | None:
    """The written-out name of a known unit."""
    return _UNITS[unit][1] if unit in _UNITS else None


def factor(source: str | None, target: str | None) -> float:
    """What turns lengths in `source` into lengths in `target`; 1 unless both are known."""
    if source in _UNITS and target in _UNITS:
        return _UNITS[source][0] / _UNITS[target][0]
    return 1.0
