"""The public `segment` and `refine`: in memory, or in blocks for arrays that are not."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from mrfield.inference.cuda import DeviceFullError
from mrfield.segmentation import refine as refining
from mrfield.segmentation import segment as segmenting
from mrfield.segmentation.result import Segmentation
from mrfield.tiles.source import is_lazy

Options = ParamSpec("Options")


def _at_any_size(task: Callable[Options, Segmentation]) -> Callable[Options, Segmentation]:
    def in_blocks(*args: Any, **kwargs: Any) -> Any:
        try:
            plans = importlib.import_module("mrfield.tiles.plans")
        except ModuleNotFoundError as missing:
            message = f'working in blocks needs {missing.name}: install the "dask" extra'
            raise ImportError(message) from missing
        call = inspect.signature(task).bind(*args, **kwargs)
        call.apply_defaults()
        return getattr(plans, task.__name__)(dict(call.arguments))

    first = next(iter(inspect.signature(task).parameters))

    @functools.wraps(task)
    def dispatch(*args: Options.args, **kwargs: Options.kwargs) -> Any:
        if is_lazy(args[0] if args else kwargs.get(first)):
            return in_blocks(*args, **kwargs)
        try:
            return task(*args, **kwargs)
        except DeviceFullError:
            pass  # leaving the handler frees what the failed attempt held
        return in_blocks(*args, **kwargs).load()

    dispatch.__module__ = __name__  # so that it can be pickled
    return dispatch


segment = _at_any_size(segmenting.segment)
refine = _at_any_size(refining.refine)
