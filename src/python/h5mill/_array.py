"""Lazy arrays, and the calls that make and compute them."""

import dataclasses
import glob
import math
import operator
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _language
from ._batches import Batches
from ._context import Options, with_snapshots_as
from ._graph import Formula, Input, JobWriter, Lent, Node, Text, in_order, job_for
from ._jobs import Description, Job, compute_job, describe_job, run_job
from ._library import Error, Unsupported, UsageError
from ._operands import Lazy, index_node, to_node

Path = str | os.PathLike[str]

# A check opens the inputs. With more files than this, it waits until something is asked.
_MOST_FILES_CHECKED = 32


def _binary(symbol: str, is_reflected: bool = False) -> Any:
    def method(self: "Array", other: object) -> Any:
        if not isinstance(other, _language.OPERAND_TYPES):
            return NotImplemented
        return _language.apply_operator(symbol, *((other, self) if is_reflected else (self, other)))

    return method


def _unary(template: str) -> Any:
    return lambda self: Array._of(template, self)


class Array(Lazy):
    """An array that is not computed yet. It has NumPy's operators, subscripts and methods, and
    NumPy's functions take it, as far as the expression language has them."""

    __module__ = "h5mill"

    def __init__(self, node: Node, is_checked: bool) -> None:
        """Use `h5mill.open`."""
        self._node, self._is_checked = node, is_checked
        self._description: Description | None = None

    @classmethod
    def _of(cls, template: str, *operands: object, check: bool = True) -> "Array":
        found: list[Lazy] = []
        node = Formula(template, tuple(to_node(operand, found) for operand in operands))
        array = cls(node, all(it._is_checked for it in found))
        if check and array._is_checked:
            array._describe()
        return array

    def _describe(self) -> Description:
        if self._description is None:
            self._description = describe_job(job_for(self._node))
        return self._description

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self._describe().shape
        if shape is None:
            raise UsageError(
                "the shape depends on the values; compute the array, or h5mill.len(array)"
            )
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype = self._describe().dtype
        if dtype is None:
            raise UsageError("the type depends on the values; compute the array")
        return dtype

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the chunks in which an opened dataset is stored, or None."""
        return self._describe().chunks

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> "Array":
        return Array._of("transpose({})", self)

    @property
    def real(self) -> "Array":
        return Array._of("real({})", self)

    @property
    def imag(self) -> "Array":
        return Array._of("imag({})", self)

    def __len__(self) -> int:
        if not self.shape:
            raise UsageError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: object) -> "Array":
        template, operands = index_node(key)
        return Array._of(f"{{}}[{template}]", self, *operands)

    def __getattr__(self, name: str) -> Any:
        raise _language.lacks(f"the method {name}")

    def __repr__(self) -> str:
        try:
            shape, dtype = self._describe().shape, self._describe().dtype
        except Error as error:
            return f"<h5mill.Array that cannot be computed: {error}>"
        size = "of a shape that depends on the values" if shape is None else f"{shape}"
        if shape is not None and dtype is not None:
            size += f" {dtype}, {self.nbytes:,} bytes"
        writer = JobWriter([self._node])
        lines = [] if isinstance(self._node, Input) else [writer.texts[self._node]]
        lines += [f"{name} = {text}" for name, text in reversed(writer.sections["let"].items())][:8]
        for node, name in writer.texts.items():
            if not isinstance(node, Formula):
                lines.append(f"{name} = {_describe_leaf(node)}")
        details = "".join(f"\n  {line[:200]}" for line in lines[:16])
        size += f", in chunks of {self.chunks}" if self.chunks else ""
        return f"<h5mill.Array {size}{details}>"

    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", True)
    __mod__, __rmod__ = _binary("%"), _binary("%", True)
    __pow__, __rpow__ = _binary("**"), _binary("**", True)
    __matmul__, __rmatmul__ = _binary("@"), _binary("@", True)
    __and__, __rand__ = _binary("&"), _binary("&", True)
    __or__, __ror__ = _binary("|"), _binary("|", True)
    __xor__, __rxor__ = _binary("^"), _binary("^", True)
    __lshift__, __rlshift__ = _binary("<<"), _binary("<<", True)
    __rshift__, __rrshift__ = _binary(">>"), _binary(">>", True)
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__, __ne__ = _binary("=="), _binary("!=")
    __neg__, __pos__, __invert__ = _unary("(-{})"), _unary("(+{})"), _unary("(~{})")
    __abs__ = _unary("abs({})")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **keywords: object
    ) -> Any:
        return _language.apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(
        self,
        function: Any,
        types: object,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
    ) -> Any:
        return _language.apply_numpy(function, arguments, keywords)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise UsageError("a lazy array has no memory that NumPy could share")
        return np.asarray(self.compute(), dtype)

    def item(self) -> Any:
        """Computes an array of one element, and returns it as a Python number."""
        if self.size != 1:
            raise UsageError(f"an array of shape {self.shape} is not one value; use any() or all()")
        return self.compute().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, layout: str) -> str:
        return format(self.item(), layout) if layout else repr(self)

    def __setitem__(self, key: object, value: object) -> None:
        raise Unsupported("a lazy array cannot be changed; np.where makes a new one")

    def __contains__(self, value: object) -> bool:
        raise _language.lacks("`in` for arrays")

    def compute(self, **options: Unpack[Options]) -> NDArray[Any]:
        """The values, in memory."""
        return _compute_one(job_for(self._node), options)

    def save(
        self,
        path: Path,
        dataset: str = "/data",
        *,
        compression: str | None = None,
        chunks: Sequence[int] | None = None,
        like: "Array | None" = None,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Streams the values into a new file; see `h5mill.save`."""
        return save(
            path, {dataset: self}, compression=compression, chunks=chunks, like=like, **options
        )

    def batches(
        self,
        size: int,
        *,
        device: object = "cpu",
        shuffle: int | None = None,
        part: tuple[int, int] = (0, 1),
        drop_last: bool = False,
        **options: Unpack[Options],
    ) -> Batches:
        """Iterates over `size` rows at a time, while the next are read and computed.

        device     "cpu", "cuda" or "cuda:1": where the batches are
        shuffle    a seed, which all parts must share
        part       (i, n) for the i-th of n shares of the rows, which differ by one row at most
        drop_last  leaves out rows, so that all parts have the same number of whole batches
        """
        inputs = [Array(it, False) for it in in_order([self._node]) if isinstance(it, Input)]
        chunks = None
        if shuffle is not None and inputs:
            chunks = max(inputs, key=lambda array: array.nbytes).chunks
        return Batches(
            self, size, device, shuffle, part, drop_last, chunks[0] if chunks else 1, options
        )


def _compute_one(job: Job, options: Mapping[str, Any]) -> NDArray[Any]:
    return compute_job(job, with_snapshots_as(lambda results: results.get("/#0"), options))[0]


def _describe_leaf(node: Input | Lent | Text) -> str:
    if isinstance(node, Input):
        more = f" and {len(node.files) - 1} more" if len(node.files) > 1 else ""
        return f"{node.files[0]}{more}:{', '.join(node.datasets)}"
    if isinstance(node, Lent):
        return f"a NumPy array {node.array.shape} {node.array.dtype}"
    return repr(node.text)


def _several(values: Path | Sequence[Path]) -> tuple[str, ...]:
    single = isinstance(values, str | bytes | os.PathLike)
    return tuple(map(os.fsdecode, [values] if single else values))  # type: ignore[arg-type]


def open(
    path: Path | Sequence[Path],
    dataset: str | Sequence[str] = (),
    *,
    stack: bool = False,
    field: str | None = None,
    missing: str | None = None,
    coordinates: str | None = None,
    frames: int | None = None,
    follow: float | None = None,
) -> Array:
    """A dataset, or several that are joined along axis 0. Only metadata is read.

    Both names may be globs or lists. `follow` is for files that are still being written: the
    array, and all that is computed from it, waits up to so many seconds for each frame. The other
    arguments are the keys of a job file's input.
    """
    if not dataset and not all(
        it.lower().rstrip("/").endswith((".tif", ".tiff", ".zarr")) for it in _several(path)
    ):
        raise UsageError("open needs the name of a dataset, as in open('scan.h5', '/data')")
    # The files are opened anew for each run, perhaps from another working directory.
    files = tuple(os.path.join(os.getcwd(), os.path.expanduser(it)) for it in _several(path))
    keys = {"stack": stack or None, "field": field, "missing": missing, "coordinates": coordinates}
    given = [(k, str(v)) for k, v in (keys | {"frames": frames}).items() if v is not None]
    node = Input(files, _several(dataset), tuple(given), follow)
    array = Array(node, sum(len(glob.glob(it)) or 1 for it in files) <= _MOST_FILES_CHECKED)
    array._node = dataclasses.replace(node, description=array._describe())
    return array


def compute(*arrays: object, **options: Unpack[Options]) -> tuple[NDArray[Any], ...]:
    """The values of all the arrays, from as few reads of the inputs as they allow."""
    if not arrays:
        return ()

    def in_their_order(results: Mapping[str, object]) -> object:
        return tuple(results.get(f"/#{i}") for i in range(len(arrays)))

    return compute_job(job_for(*map(to_node, arrays)), with_snapshots_as(in_their_order, options))


def save(
    path: Path,
    datasets: Mapping[str, object],
    *,
    compression: str | None = None,
    chunks: Sequence[int] | None = None,
    like: Array | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Streams arrays into a new file, which is complete or absent, and returns the report.

    The file's extension chooses the format. The keywords are those of a job file's dataset, and
    hold for all. `like` is an opened dataset, whose attributes and coordinates they take.
    """
    nodes = {name: to_node(array) for name, array in datasets.items()}
    if like is not None and not isinstance(getattr(like, "_node", None), Input):
        raise UsageError("like takes what h5mill.open has returned")
    writer = JobWriter([*nodes.values(), *([] if like is None else [like._node])])
    keys: dict[str, object] = {} if like is None else {"like": writer.texts[like._node]}
    if compression is not None:
        keys["compression"] = writer.quote(compression)
    if chunks is not None:
        keys["chunks"] = [operator.index(extent) for extent in chunks]
    job = writer.job(
        {writer.quote(name): keys | {"expr": writer.texts[node]} for name, node in nodes.items()}
    )
    job.options["output"] = os.fspath(path)
    names = {posixpath.normpath(f"/{name.lstrip('/')}"): name for name in nodes}

    def by_their_names(results: Mapping[str, object]) -> object:
        return {names.get(path, path): values for path, values in results.items()}

    return run_job(job, with_snapshots_as(by_their_names, options))


def eval(
    expression: str, values: Mapping[str, object] | None = None, /, **names: Any
) -> NDArray[Any]:
    """Computes an expression of the language.

    Keywords give its names: lazy arrays, NumPy arrays, numbers or texts. Those that `Options` has
    are options; give such a name in the mapping `values`.
    """
    options = {name: names.pop(name) for name in list(names) if name in Options.__annotations__}
    nodes = {
        name: to_node(value, copies=False) for name, value in {**(values or {}), **names}.items()
    }
    for name in nodes:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise UsageError(f"{name!r} cannot be a name in an expression")
    suffix = "_"
    while any(suffix in text for text in [expression, *nodes]):
        suffix += "_"
    writer = JobWriter(nodes.values(), suffix)
    writer.sections["let"] |= {name: writer.texts[node] for name, node in nodes.items()}
    return _compute_one(writer.job({"/#0": {"expr": expression}}), options)


_language.bind(Array)
