"""xarray's engine "h5mill": the metadata of its engine "netcdf4", with values that h5mill reads."""

# xarray's stores have no annotations.
# mypy: allow-untyped-calls

import contextlib
import math
import multiprocessing
import os
import posixpath
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import Dataset, DataTree
from xarray.backends import BackendEntrypoint, NetCDF4DataStore
from xarray.backends.common import _normalize_path
from xarray.backends.netCDF4_ import NetCDF4ArrayWrapper
from xarray.backends.store import StoreBackendEntrypoint
from xarray.core.indexing import LazilyIndexedArray
from xarray.core.utils import close_on_error

from ._array import Array
from ._graph import Input, job_for
from ._jobs import compute_job
from ._library import Error

Index = int | slice | NDArray[np.integer[Any]]

# netCDF4 has the file open, and so is faster for fewer bytes than these, compressed and not. It
# also caches decoded chunks, as long as a read touches no more than _CACHED bytes of them.
_SMALL_READ = 1 << 20
_SMALL_COPY = _CACHED = 1 << 24
# It makes a call for each combination of the elements of an index's lists.
_FEW_CALLS = 256

# The cores that each reading thread has taken.
_cores_taken: dict[int, int] = {}


@contextlib.contextmanager
def _share_of_cores(wanted: int) -> Iterator[int]:
    """A lone read gets all cores, and those of a pool, such as Dask's, soon get one each. A worker
    process cannot see the reads of its siblings, so it takes one."""
    cores = 1 if multiprocessing.parent_process() else len(os.sched_getaffinity(0))
    share = max(1, min(wanted, cores - sum(_cores_taken.copy().values())))
    _cores_taken[threading.get_ident()] = share
    try:
        yield share
    finally:
        del _cores_taken[threading.get_ident()]


def _identity(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _touched(index: Index, length: int, chunk: int) -> tuple[int, int]:
    """How many elements an index selects along its axis, and in how many chunks."""
    if isinstance(index, np.ndarray):
        return len(index), len(np.unique(index // chunk))
    if not isinstance(index, slice):
        return 1, 1
    picked = range(length)[index]
    spanned = abs(picked[-1] // chunk - picked[0] // chunk) + 1 if picked else 0
    return len(picked), min(len(picked), spanned)


def _select(array: Array, key: tuple[Index, ...], rows: int | None) -> Array:
    """NumPy's rules would pair the lists up, so they come one at a time. That of the axis `rows`
    comes first, while it still selects from the file. xarray has sorted them."""
    lists = {axis: it for axis, it in enumerate(key) if isinstance(it, np.ndarray)}
    box: list[Index] = list(key)
    if rows is not None:
        array, box[rows] = array[(slice(None),) * rows + (lists.pop(rows),)], slice(None)
    for axis, index in lists.items():
        box[axis] = slice(index[0], index[-1] + 1)
    array = array[tuple(box)]
    for axis, index in lists.items():
        array = array[(slice(None),) * _result_axis(key, axis) + (index - index[0],)]
    return array


def _result_axis(key: tuple[Index, ...], axis: int) -> int:
    return sum(isinstance(it, slice | np.ndarray) for it in key[:axis])


class _Values(NetCDF4ArrayWrapper):
    """A numeric variable of an HDF5 file, as it is stored: xarray does the unpacking."""

    __slots__ = ("chunks", "input", "is_alike", "small_read")

    def __init__(self, name: str, store: "_Store", variable: Any) -> None:
        super().__init__(name, store)
        self.input = Input((store._filename,), (posixpath.join(variable.group().path, name),), ())
        chunks = variable.chunking()
        self.chunks = None if chunks == "contiguous" else tuple(chunks)
        self.small_read = _SMALL_READ if any(variable.filters().values()) else _SMALL_COPY
        self.is_alike: bool | None = None

    def _getitem(self, key: tuple[Index, ...]) -> Any:
        """`key` is an outer index: each of its lists selects along its own axis."""
        chunk = self.chunks or (1,) * len(key)
        counts = list(map(_touched, key, self.shape, chunk))
        size = math.prod(it[0] for it in counts) * self.dtype.itemsize
        chunks = math.prod(it[1] for it in counts)
        decoded = chunks * math.prod(chunk) * self.dtype.itemsize
        lists = {axis: it for axis, it in enumerate(key) if isinstance(it, np.ndarray)}
        calls = math.prod(map(len, lists.values()))
        if size == 0 or (size < self.small_read and decoded <= _CACHED and calls <= _FEW_CALLS):
            with contextlib.suppress(RuntimeError):  # as for a filter that only h5mill has
                return super()._getitem(key)
        if not self._can_read():
            return super()._getitem(key)

        # h5mill skips chunks for one list, unless that selects columns. For any other it reads
        # from the first element to the last, so such a list is cut where it passes over a chunk.
        rows = next((axis for axis in lists if axis == 0 or axis < len(key) - 1), None)
        for axis, index in lists.items():
            gaps = np.flatnonzero(np.diff(index // chunk[axis]) > 1)
            if self.chunks and axis != rows and len(gaps):
                keys = [(*key[:axis], it, *key[axis + 1 :]) for it in np.split(index, gaps + 1)]
                return np.concatenate([self._getitem(it) for it in keys], _result_axis(key, axis))

        job = job_for(_select(Array(self.input, is_checked=False), key, rows)._node)
        with _share_of_cores(max(chunks, size >> 20)) as threads:
            options = {"backend": "cpu", "threads": threads, "progress": False}
            (values,) = compute_job(job, options, is_quiet=True)
        return values.astype(self.dtype, copy=False)

    def _can_read(self) -> bool:
        """Whether h5mill sees what netCDF4 does. The latter holds the file open, and so goes on
        reading one that has been removed or replaced."""
        if _identity(self.datastore._filename) != self.datastore.identity:
            return False
        if self.is_alike is None:
            array, native = Array(self.input, is_checked=False), self.dtype.newbyteorder("=")
            try:
                self.is_alike = array.shape == self.shape and array.dtype == native
            except Error:
                self.is_alike = False
        return self.is_alike


class _Store(NetCDF4DataStore):
    __slots__ = ("identity",)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        is_hdf5 = self.format.startswith("NETCDF4") and self._mode == "r"
        self.identity = _identity(self._filename) if is_hdf5 else None

    def open_store_variable(self, name: str, var: Any) -> Any:
        variable: Any = super().open_store_variable(name, var)
        if self.identity and variable.dtype.kind in "iuf" and not var._isvlen:
            variable._data = LazilyIndexedArray(_Values(name, self, var))
        return variable


_DECODERS = ["mask_and_scale", "decode_times", "concat_characters", "decode_coords"]
_DECODERS += ["drop_variables", "use_cftime", "decode_timedelta"]


def _open(path: Any, keywords: dict[str, Any]) -> tuple[_Store, dict[str, Any]]:
    """The store, and the keywords that are left for decoding."""
    decoders = {name: keywords.pop(name) for name in _DECODERS if name in keywords}
    return _Store.open(_normalize_path(path), **keywords), decoders


def _descendants(group: Any) -> Iterator[str]:
    yield group.path
    for child in group.groups.values():
        yield from _descendants(child)


class Backend(BackendEntrypoint):
    """It takes the keywords of the engine "netcdf4", and is used only where it is named."""

    description = "Open netCDF files as netCDF4 does, and decode them in parallel with h5mill"
    open_dataset_parameters = ("filename_or_obj", *_DECODERS)
    supports_groups = True

    def open_dataset(self, filename_or_obj: Any, **keywords: Any) -> Dataset:
        store, decoders = _open(filename_or_obj, keywords)
        with close_on_error(store), store._manager.acquire_context():
            return StoreBackendEntrypoint().open_dataset(store, **decoders)

    def open_groups_as_dict(self, filename_or_obj: Any, **keywords: Any) -> dict[str, Dataset]:
        top, decoders = _open(filename_or_obj, keywords)
        groups = {}
        with close_on_error(top), top._manager.acquire_context():
            for path in _descendants(top.ds):
                store = _Store(top._manager, path, top._mode, top.lock, top.autoclose)
                name = posixpath.relpath(path, top.ds.path) if top._group else path
                groups[name] = StoreBackendEntrypoint().open_dataset(store, **decoders)
        return groups

    def open_datatree(self, filename_or_obj: Any, **keywords: Any) -> DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **keywords)
        top = next(iter(groups.values()))  # closing one group closes the file
        with close_on_error(top):
            tree = DataTree.from_dict(groups)
        for name, group in groups.items():
            tree[name].set_close(group._close)
        return tree
