"""Batches of rows, lent from the library's ring."""

import operator
import os
import re
import threading
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dlpack
from ._graph import Formula, Lent, Node, job_for
from ._jobs import Job
from ._library import Error, Pointer, UsageError, ffi, from_c, lib
from ._results import Memory, shape_of

if TYPE_CHECKING:
    from ._array import Array

_ALL_STREAMS = ffi.cast("void *", -1)


class _Ring:
    """The library's batches. It lives as long as the loop or any of its batches."""

    def __init__(self, job: Job, size: int, on_device: bool, options: Mapping[str, Any]) -> None:
        self._process = os.getpid()
        self._handle = ffi.new("h5mill_batches **")
        self._job = job  # it has the lent arrays
        # A batch may die on any thread at any time, so it only puts itself here.
        self.returned: deque[tuple[Pointer, bool]] = deque()
        self._held = 0
        self._context = job.context(options)
        with job.loaded(self._context) as loaded:
            self._context.call(lib.h5mill_batches_open, loaded, size, on_device, self._handle)
        self.info = lib.h5mill_batches_describe(self._handle[0])

    def _release_returned(self) -> None:
        while self.returned:
            batch, is_kept = self.returned.popleft()
            self._held -= not is_kept
            self._context.check(lib.h5mill_batches_release(self._handle[0], batch, _ALL_STREAMS))

    def take(self) -> "_Loan | None":
        if os.getpid() != self._process:
            raise Error("these batches belong to the process from which this one was forked")
        self._release_returned()
        batch = ffi.new("h5mill_lent_batch *")
        self._context.call(lib.h5mill_batches_next, self._handle[0], ffi.NULL, batch)
        if not batch.data:
            return None
        # A caller that holds on to all other buffers gets a copy, so the ring can go on.
        is_last = batch.first_row + batch.rows == self.info.own_rows
        is_kept = self._held + 1 == self.info.most_held and not is_last
        if is_kept:
            self._context.check(lib.h5mill_batches_keep(self._handle[0], batch))
        self._held += not is_kept
        return _Loan(self, batch, is_kept)

    def __del__(self) -> None:
        """The ring's threads do not exist in a fork. Failures have been raised by `take`."""
        if os.getpid() != self._process or not hasattr(self, "_context"):
            return
        for batch, _ in self.returned:
            lib.h5mill_batches_release(self._handle[0], batch, _ALL_STREAMS)
        lib.h5mill_batches_close(self._handle[0])
        self._context.close()


class _Loan:
    def __init__(self, ring: _Ring, batch: Pointer, is_kept: bool) -> None:
        self.ring, self.batch, self._is_kept = ring, batch, is_kept

    def __del__(self) -> None:
        self.ring.returned.append((self.batch, self._is_kept))


class Batch:
    """Some rows, for `from_dlpack`. They stay valid as long as this or a tensor refers to them, and
    until the GPU has done the work that was queued by then."""

    __module__ = "h5mill"

    def __init__(self, loan: _Loan, index: NDArray[np.int64]) -> None:
        dataset = loan.ring.info.dataset
        self.index = index
        """The number of each row in the array."""
        self.shape = (len(index), *shape_of(dataset)[1:])
        self.dtype = np.dtype(from_c(dataset.dtype))
        self._device: int = loan.ring.info.device
        self._memory = Memory(loan.batch.data, self.shape, self.dtype, loan)

    @property
    def device(self) -> str:
        return "cpu" if self._device < 0 else f"cuda:{self._device}"

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<h5mill.Batch {self.shape} {self.dtype} on {self.device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CPU, 0) if self._device < 0 else (_dlpack.CUDA, self._device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A batch is complete when it is handed out, so no stream has to wait for it."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the batch is on {self.device}")
        if self._device < 0:
            return np.array(self._memory, copy=bool(copy)).__dlpack__(max_version=max_version)
        if copy:
            raise BufferError("a batch on a GPU is not copied; copy the tensor")
        return _dlpack.cuda_capsule(np.asarray(self._memory), self._device, max_version)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._device >= 0:
            raise UsageError(f"the batch is on {self.device}; use from_dlpack, or device='cpu'")
        return np.array(self._memory, dtype, copy=copy)


def _shuffled(rows: int, chunk: int, size: int, seed: int) -> NDArray[np.int64]:
    """A chunk is decoded whole, so its rows stay together, as far as a batch holds them. This
    permutes each chunk's rows, cuts them into runs of at most a batch, and permutes those."""
    random = np.random.default_rng(seed)
    run, chunks = min(chunk, size), -(-rows // chunk)
    order = np.full((chunks, -(-chunk // run) * run), rows)
    order[:, :chunk] = random.permuted(np.arange(chunks * chunk).reshape(chunks, chunk), axis=1)
    runs = order.reshape(-1, run)
    runs = runs[random.permutation(len(runs))]
    return runs[runs < rows]


def _placement(device: object, options: Mapping[str, Any]) -> tuple[bool, dict[str, Any]]:
    """Whether the batches are on a GPU, and the options that bring them there."""
    match = re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(device))
    if not match:
        raise UsageError(f"device is 'cpu', 'cuda' or one such as 'cuda:1', not {device!r}")
    if options.get("comm") is not None:
        raise UsageError("batches take no comm; give part=(comm.rank, comm.size)")
    if options.get("snapshot") is not None:
        raise UsageError("batches take no snapshot; they are the results so far themselves")
    if not match[1]:
        return False, dict(options)
    if options.get("backend") not in (None, "auto", "cuda"):
        raise UsageError("batches on a GPU need the back end cuda")
    return True, {**options, "backend": "cuda", "gpu": match[2] or options.get("gpu")}


class Batches:
    """An iterator over one epoch. Its `len` is the number of its batches."""

    __module__ = "h5mill"

    def __init__(
        self,
        array: "Array",
        size: int,
        device: object,
        shuffle: int | None,
        part: tuple[int, int],
        drop_last: bool,
        chunk_rows: int,
        options: Mapping[str, Any],
    ) -> None:
        """Use `Array.batches`."""
        size, (number, parts), rows = operator.index(size), map(operator.index, part), len(array)
        if size < 1 or not 0 <= number < parts:
            raise UsageError(
                f"size must be positive, and part (i, n) with 0 <= i < n; not {size} and {part}"
            )
        if shuffle is not None and (isinstance(shuffle, bool) or operator.index(shuffle) < 0):
            raise UsageError(
                f"shuffle takes a seed, which is a whole number from 0 on; not {shuffle}"
            )
        if array.size == 0 and rows > 0:
            raise UsageError(f"the rows of an array of shape {array.shape} are empty")
        first, end = rows * number // parts, rows * (number + 1) // parts
        if drop_last:
            end = first + rows // parts // size * size
        self._rows: range | NDArray[np.int64] = range(first, end)
        node: Node = Formula(f"{{}}[{first}:{end}]", (array._node,))
        if shuffle is not None:
            self._rows = _shuffled(rows, min(chunk_rows, max(rows, 1)), size, shuffle)[first:end]
            node = Formula("{}[{}]", (array._node, Lent(self._rows)))
        self._count = -(-len(self._rows) // size)
        self._lock, self._has_failed = threading.Lock(), False
        on_device, options = _placement(device, options)
        self._ring: _Ring | None = _Ring(job_for(node), min(size, max(rows, 1)), on_device, options)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Batch:
        with self._lock:
            if self._has_failed:
                raise Error("this epoch was interrupted, and may have lost a batch; start another")
            self._has_failed = True
            loan = self._ring.take() if self._ring else None
            batch = None if loan is None else Batch(loan, self._index_of(loan))
            self._has_failed = False
        if batch is None:
            self.close()
            raise StopIteration
        return batch

    def _index_of(self, loan: _Loan) -> NDArray[np.int64]:
        first = loan.batch.first_row
        return np.array(self._rows[first : first + loan.batch.rows], np.int64)

    def close(self) -> None:
        """Ends the epoch early. Dropping the iterator does the same."""
        self._ring = None

    def __enter__(self) -> "Batches":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
