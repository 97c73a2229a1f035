"""The language's functions, from the library's own table, and NumPy's dispatch to them."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._library import Unsupported, UsageError, ffi, from_c, lib
from ._operands import DTYPES, Lazy, dtype_name, plain

if TYPE_CHECKING:
    from ._array import Array

OPERAND_TYPES = (Lazy, np.ndarray, np.generic, int, float, complex, list, tuple, range, str)
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
    "negative": "-",
    "positive": "+",
    "invert": "~",
}
_ALIASES = {
    "absolute": "abs",
    "amax": "max",
    "amin": "min",
    "around": "round",
    "radians": "deg2rad",
    "degrees": "rad2deg",
}
# The arguments that are data. In the others, NumPy's scalars count as plain numbers.
_DATA = set("x x1 x2 y a b v z q m val arr input array arrays object condition".split())
_DATA |= {"a_min", "a_max", "min", "max", "fill_value", "start", "stop"}
# How many arrays a call gives, where that may be a tuple.
_TUPLES: dict[str, Callable[[Mapping[str, Any]], int | None]] = {
    "nonzero": lambda given: int(np.ndim(given["a"])),
    "where": lambda given: None if "x" in given else int(np.ndim(given["condition"])),
    "linspace": lambda given: 2 if given.get("retstep") else None,
    "sosfilt": lambda given: None if given.get("zi") is None else 2,
    "iirnotch": lambda given: 2,
    "welch": lambda given: 2,
    "eigh": lambda given: 2,
    "lstsq": lambda given: 4,
}

_array: type["Array"]


def lacks(what: str) -> Unsupported:
    return Unsupported(f"h5mill lacks {what}; compute the array first, or a part of it")


def find(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise Unsupported(f"h5mill has no function {name!r}")
    return FUNCTIONS[name]


class _Default:
    """The library fills in what is left out."""

    def __repr__(self) -> str:
        return "..."


def _signature(parameters: str) -> inspect.Signature:
    """See h5mill_function."""
    Parameter = inspect.Parameter
    listed = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    default: Any = Parameter.empty
    for word in parameters.split():
        if word in ("|", "*"):
            kind, default = Parameter.KEYWORD_ONLY if word == "*" else kind, _Default()
        elif word.endswith("..."):
            listed.append(Parameter(word[:-3], Parameter.VAR_POSITIONAL))
        else:
            listed.append(Parameter(word, kind, default=default))
    return inspect.Signature(listed)


def _argument(parameter: str, value: object) -> object:
    if parameter == "dtype" and value is not None:
        return np.dtype(dtype_name(value))
    if parameter in _DATA:
        return value
    return value.item() if isinstance(value, np.generic) else plain(value)


def _function(name: str, signature: inspect.Signature, summary: str) -> Callable[..., Any]:
    names = list(signature.parameters)

    def call(*arguments: object, **keywords: object) -> Any:
        if keywords.get("out", 0) is None:
            del keywords["out"]
        if name == "astype":  # nothing is copied anyway, and None means float64 only here
            keywords.pop("copy", None)
            arguments = tuple(float if it is None else it for it in arguments)
        if unknown := keywords.keys() - signature.parameters.keys():
            raise Unsupported(f"h5mill's {name} has no argument {min(unknown)!r}")
        try:
            # The language lets a parameter that gathers have a keyword, and Python does not.
            given = signature.bind(
                *arguments,
                **{
                    k: v
                    for k, v in keywords.items()
                    if signature.parameters[k].kind != inspect.Parameter.VAR_POSITIONAL
                },
            ).arguments
        except TypeError as error:
            raise UsageError(f"{name}{signature}: {error}") from None
        parameters = [
            *itertools.islice(itertools.chain(names, itertools.repeat(names[-1])), len(arguments)),
            *keywords,
        ]
        holes = ["{}"] * len(arguments) + [f"{keyword}={{}}" for keyword in keywords]
        operands = map(_argument, parameters, [*arguments, *keywords.values()])
        count = _TUPLES[name](given) if name in _TUPLES else None
        # An attribute may be a text, which can be compared but has no shape.
        is_array = count is None and name != "attribute"
        result = _array._of(f"{name}({', '.join(holes)})", *operands, check=is_array)
        return result if count is None else tuple(result[i] for i in range(count))

    call.__name__ = call.__qualname__ = name
    call.__module__, call.__doc__ = "h5mill", summary
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _table() -> Iterator[tuple[str, str, str, bool]]:
    row = ffi.new("h5mill_function *")
    for index in itertools.count():
        lib.h5mill_function_at(index, row)
        if not row.name:
            break
        yield from_c(row.name), from_c(row.parameters), from_c(row.summary), row.is_method
    for name in DTYPES:
        yield name, "x", f"Converts to {name}.", False


def bind(array: type["Array"]) -> None:
    """Makes the functions, and gives the class its methods."""
    global _array
    _array = array
    for name, parameters, summary, is_method in _table():
        FUNCTIONS[name] = _function(name, _signature(parameters), summary)
        if is_method:
            setattr(array, name, FUNCTIONS[name])
    FUNCTIONS.update(iinfo=np.iinfo, finfo=np.finfo)  # these give no array


def apply_operator(symbol: str, *operands: object) -> "Array":
    return _array._of(
        f"({{}} {symbol} {{}})" if len(operands) == 2 else f"({symbol}{{}})", *operands
    )


def _name_in_language(function: Any) -> str | None:
    """Other modules have functions of the same names and other meanings."""
    name = function.__name__
    is_numpy = any(getattr(module, name, None) is function for module in (np, np.fft, np.linalg))
    return _ALIASES.get(name, name) if is_numpy else None


def apply_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[object], keywords: Mapping[str, object]
) -> Any:
    if not all(isinstance(it, OPERAND_TYPES) for it in inputs):
        return NotImplemented
    name = _name_in_language(ufunc)
    if method != "__call__":
        raise lacks(f"{ufunc.__name__}.{method}")
    if keywords:
        raise lacks(f"the argument {min(keywords)!r} of {ufunc.__name__}")
    if name in _OPERATORS:
        return apply_operator(_OPERATORS[name], *inputs)
    if name not in FUNCTIONS:
        raise lacks(ufunc.__name__)
    return FUNCTIONS[name](*inputs)


def _histogram(a: Any, bins: Any = 10, range: Any = None, **others: object) -> tuple[Any, Any]:
    """The language leaves out the edges."""
    if range is None or np.ndim(bins) > 0:
        raise lacks("a histogram without a number of bins and a range")
    counts = FUNCTIONS["histogram"](a, bins, range, **others)
    return counts, np.histogram_bin_edges(np.empty(0, a.dtype), bins, range)


def _size(a: "Array", axis: int | None = None) -> int:
    return a.size if axis is None else a.shape[axis]


_OF_NUMPY: dict[str | None, Callable[..., Any]] = {
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": _size,
    "histogram": _histogram,
}


def apply_numpy(function: Any, arguments: Sequence[object], keywords: Mapping[str, object]) -> Any:
    name = _name_in_language(function)
    implementation = _OF_NUMPY.get(name) or FUNCTIONS.get(name or "")
    if implementation is None:
        raise lacks(f"{function.__module__}.{function.__name__}")
    return implementation(*arguments, **keywords)
