"""Python's values as operands of the language."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._graph import Formula, Lent, Node, Text
from ._jobs import native
from ._library import UsageError

# A longer list travels as an array.
_LONGEST_LIST = 1024

DTYPES = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]


class Lazy:
    """What this module needs of an Array."""

    _node: Node
    _is_checked: bool


def dtype_name(dtype: Any) -> str:
    name: str = np.dtype(dtype).name
    if name not in DTYPES:
        raise UsageError(f"the type {name} is not supported")
    return name


def _number(value: int | float | complex) -> str:
    if isinstance(value, complex):
        return f"complex({_number(value.real)}, {_number(value.imag)})"
    text = repr(float(value)) if isinstance(value, float) else str(int(value))
    return f"({text})" if text.startswith("-") else text


def _constant(value: object) -> str | None:
    """NumPy's scalars come first, since some are Python's too, but they keep their type."""
    if isinstance(value, np.number | np.bool_):
        number: Any = value.item()
        if isinstance(number, int) or not math.isnan(abs(number)):
            return f"{dtype_name(value.dtype)}({_number(number)})"
        return None  # so that a NaN keeps its bits
    if value is None or isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float | complex):
        return _number(value)
    return dtype_name(value) if isinstance(value, type | np.dtype) else None


def _array_node(given: NDArray[Any], copies: bool) -> Node:
    repeats = [stride == 0 and extent > 1 for stride, extent in zip(given.strides, given.shape)]
    if any(repeats):  # as from np.broadcast_to, which may stand for more than any memory holds
        once = _array_node(given[tuple(slice(1 if it else None) for it in repeats)], copies)
        return Formula(f"where(ones({given.shape}, bool), {{}}, {{}})", (once, once))
    array = native(given)
    may_change = copies and not isinstance(given, np.memmap) and np.may_share_memory(array, given)
    return Lent(array.copy() if may_change else array)


def to_node(value: object, found: list[Lazy] | None = None, copies: bool = True) -> Node:
    """Adds the lazy arrays that it meets to `found`. With `copies`, a later change to a NumPy array
    does not reach the node, unless the array is mapped, and so perhaps huge."""
    if isinstance(value, Lazy):
        if found is not None:
            found.append(value)
        return value._node
    if (text := _constant(value)) is not None:
        return Formula(text)
    if isinstance(value, str):
        return Text(value)
    if isinstance(value, np.ndarray | np.generic):
        return _array_node(np.asanyarray(value), copies)
    if not isinstance(value, list | tuple | range):
        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        raise UsageError(f"{kind} is no operand; give a NumPy array, or use h5mill.open")
    if len(value) > _LONGEST_LIST and all(isinstance(it, int | float | np.generic) for it in value):
        return Lent(native(np.array(value)))
    holes = "{}, " * len(value)
    template = f"({holes[:-1]})" if isinstance(value, tuple) else f"[{holes[:-2]}]"
    return Formula(template, tuple(to_node(it, found, copies) for it in value))


def index_node(key: object) -> tuple[str, Sequence[object]]:
    """The text between a subscript's brackets, and the operands for its holes."""
    parts: list[str] = []
    operands: list[object] = []
    for item in (key if isinstance(key, tuple) else (key,)) or (...,):
        if item is ...:
            parts.append("...")
            continue
        given = [item.start, item.stop, item.step] if isinstance(item, slice) else [item]
        holes = ["" if it is None and isinstance(item, slice) else "{}" for it in given]
        parts.append(":".join(holes if holes[-1] else holes[:2]))
        operands += [plain(it) for it, hole in zip(given, holes, strict=True) if hole]
    return ", ".join(parts) + ("," if isinstance(key, tuple) and len(key) == 1 else ""), operands


def plain(value: object) -> object:
    """Where the language wants a plain integer, Python users also pass NumPy's."""
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    return int(value) if isinstance(value, np.integer) else value
