"""The parts of a model as plain data and back. Reading runs no code and trusts nothing."""

import base64
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from mrfield.learning.smoothing import Smoothing
from mrfield.model.noise import Gamma, Gaussian, Mixture, Poisson, Rician
from mrfield.model.shading import Shading
from mrfield.model.texture import Filters, Texture

Whole = TypeVar("Whole")

_PARTS: tuple[type, ...] = (
    Gaussian,
    Mixture,
    Poisson,
    Rician,
    Gamma,
    Smoothing,
    Shading,
    Texture,
    Filters,
)
_KINDS = {part.__name__.lower(): part for part in _PARTS}
_PACKED = {"knots": "<f8", "first": "<f4", "second": "<f4"}  # thousands of numbers each
_TUPLES = ("first", "step")


def encode(part: Any) -> dict[str, Any]:
    """Plain data that `decode` turns back into a model or one of its parts."""
    return {field.name: _encoded(field.name, getattr(part, field.name)) for field in fields(part)}


def _encoded(name: str, value: Any) -> Any:
    if name == "noise" and type(value) not in _PARTS:
        raise TypeError(
            f"a model with {type(value).__name__} noise cannot be stored, as reading it would "
            "have to run its code; keep the model itself, or store your noise's parameters"
        )
    if is_dataclass(value):
        return {"kind": type(value).__name__.lower(), **encode(value)}
    if name == "limits":  # JSON has no infinity
        return [limit if np.isfinite(limit) else None for limit in value]
    if name in _PACKED and isinstance(value, np.ndarray):
        packed = base64.b64encode(value.astype(_PACKED[name]).tobytes()).decode()
        return {"shape": list(value.shape), "base64": packed}
    return np.asarray(value).tolist()


def decode(kind: type[Whole], data: dict[str, Any]) -> Whole:
    """What `encode` was given."""
    parts = fields(kind)  # type: ignore[arg-type]
    return kind(**{field.name: _decoded(field.name, data[field.name]) for field in parts})


def _decoded(name: str, value: Any) -> Any:
    if (
        name in ("noise", "smoothing", "components", "texture", "filters", "shading")
        and value is not None
    ):
        kind = _KINDS[value["kind"]]
        expected = {"noise": _PARTS[:5], "components": _PARTS[:1]}.get(name) or (_KINDS[name],)
        if kind not in expected:
            raise ValueError(f"its {name} is of the kind {value['kind']}")
        return decode(kind, value)
    if value is None and name == "smoothing":
        raise KeyError(name)
    if name == "limits":
        low, high = value
        return -np.inf if low is None else float(low), np.inf if high is None else float(high)
    if isinstance(value, dict):
        packed = base64.b64decode(value["base64"], validate=True)
        value = np.frombuffer(packed, _PACKED[name]).reshape(value["shape"])
    if value is None or isinstance(value, bool):
        return value
    array = np.asarray(value)
    if (
        array.dtype.kind not in ("iu" if name == "labels" else "iuf")
        or not np.isfinite(array).all()
    ):
        raise ValueError(f"{name} must hold finite numbers")
    if isinstance(value, np.ndarray) or not array.ndim:
        return value
    return tuple(value) if name in _TUPLES else array.astype(int if name == "labels" else float)
