"""NumPy-style arrays over HDF5 files, computed on a GPU or the CPU.

`open` gives a lazy `Array`. Nothing is read until `compute`, `save` or `batches` asks for values.
Every function of the expression language is `h5mill.NAME`.
"""

from collections.abc import Callable
from typing import Any

from . import _language
from ._array import Array, compute, eval, open, save
from ._batches import Batch, Batches
from ._context import Options
from ._jobs import run
from ._library import Error, Stopped, Unsupported, UsageError, Warning, version

__version__ = version()
__all__ = ["Array", "Batch", "Batches", "Error", "Options", "Stopped", "Unsupported", "UsageError"]
__all__ += ["Warning", "compute", "eval", "open", "run", "save"]


def __getattr__(name: str) -> Callable[..., Any]:
    return _language.find(name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_language.FUNCTIONS])
