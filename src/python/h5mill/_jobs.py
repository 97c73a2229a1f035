"""The library's jobs, and what comes of them."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ._context import Context, Options, as_text
from ._library import Pointer, UsageError, ffi, from_c, lib, to_c
from ._results import shape_of, view_result


def native(array: NDArray[Any]) -> NDArray[Any]:
    """As the library wants it: dense, aligned, and in this machine's byte order."""
    if isinstance(array, np.ma.MaskedArray):
        raise UsageError("a masked array would lose its mask; give its filled() values")
    if isinstance(array, np.matrix):
        raise UsageError("the operators of np.matrix have other meanings; give np.asarray of it")
    if array.dtype.kind not in "biufc" or array.ndim > lib.H5MILL_MAX_NDIM:
        raise UsageError(f"an array of {array.dtype} with {array.ndim} axes is not supported")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"])


class Verbatim(str):
    """A param that is a text, even if it looks like a number."""


@dataclass
class Job:
    """A job file's contents or its path. The user's texts are params, and its arrays are lent."""

    source: dict[str, Any] | os.PathLike[str] | str
    values: dict[str, object] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    follow: float | None = None  # what its inputs were opened with

    def context(self, options: Mapping[str, Any], is_quiet: bool = False) -> Context:
        if options.get("follow") is None:
            options = {**options, "follow": self.follow}
        return Context(options, is_quiet)

    @contextlib.contextmanager
    def loaded(self, context: Context) -> Iterator[Pointer]:
        """The arrays of `values` must be `native`, and outlive whatever runs the job."""
        job = ffi.new("h5mill_job **")
        try:
            if isinstance(self.source, dict):
                text = json.dumps(self.source, ensure_ascii=False)
                job[0] = lib.h5mill_job_from_text(context.handle, to_c(text))
            else:
                context.check(lib.h5mill_job_from_file(context.handle, to_c(self.source), job))
            for name, value in self.values.items():
                context.check(_give(job[0], to_c(name), value))
            for name, value in self.options.items():
                context.check(lib.h5mill_job_set_option(job[0], to_c(name), as_text(value)))
            yield job[0]
        finally:
            lib.h5mill_job_destroy(job[0])


def _give(job: Pointer, name: bytes, value: object) -> int:
    if isinstance(value, Verbatim):
        return int(lib.h5mill_job_set_text(job, name, to_c(value)))
    if not isinstance(value, np.ndarray):
        return int(lib.h5mill_job_set(job, name, as_text(value)))
    dtype = ffi.new("char[]", value.dtype.name.encode())
    data = ffi.cast("void *", value.ctypes.data)
    array = ffi.new("h5mill_ndarray *", [dtype, value.ndim, value.shape, data])
    return int(lib.h5mill_job_lend(job, name, array))


def _results(context: Context, function: Any, job: Job) -> Pointer:
    results = ffi.new("h5mill_results **")
    with job.loaded(context) as loaded:
        try:
            context.call(function, loaded, results)
        finally:
            owned = ffi.gc(results[0], lib.h5mill_results_destroy)
    return owned


def compute_job(
    job: Job, options: Mapping[str, Any], is_quiet: bool = False
) -> tuple[NDArray[Any], ...]:
    with job.context(options, is_quiet) as context:
        results = _results(context, lib.h5mill_compute, job)
    arrays = (view_result(results, i) for i in range(lib.h5mill_results_count(results)))
    # The results are freed together, so a small one must not hold on to the large ones.
    return tuple(values.copy() if values.nbytes < 1 << 20 else values for values in arrays)


@dataclass(frozen=True)
class Description:
    """What depends on the values is None, and so are the chunks of anything but an input."""

    dtype: np.dtype[Any] | None
    shape: tuple[int, ...] | None
    chunks: tuple[int, ...] | None


def describe_job(job: Job) -> Description:
    """Its warnings are left for the run."""
    with job.context({}, is_quiet=True) as context:
        results = _results(context, lib.h5mill_describe, job)
    array, chunks = lib.h5mill_results_array(results, 0), lib.h5mill_results_chunks(results, 0)
    return Description(
        dtype=np.dtype(from_c(array.dtype)) if array.dtype else None,
        shape=shape_of(array) if array.ndim >= 0 else None,
        chunks=tuple(chunks[0 : array.ndim]) if chunks else None,
    )


def run_job(job: Job, options: Mapping[str, Any]) -> dict[str, Any]:
    with job.context(options) as context, job.loaded(context) as loaded:
        context.call(lib.h5mill_run, loaded)
        report = lib.h5mill_report(context.handle)
        return dict(json.loads(from_c(report))) if report else {}


def run(
    job: str | os.PathLike[str],
    params: Mapping[str, object] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    each: str | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Runs a job file as `h5mill run` does, and returns the report; other ranks than 0 get {}.

    A NumPy array among the `params` takes the place of the input of that name.
    """
    values: dict[str, object] = {}
    for name, value in (params or {}).items():
        if not isinstance(value, np.ndarray | np.generic | int | float | str | bytes | os.PathLike):
            raise UsageError(
                f"the param {name} is a number, a text or a NumPy array, not {value!r}"
            )
        values[name] = native(value) if isinstance(value, np.ndarray) else value
    given = {name: value for name, value in [("output", output), ("each", each)] if value}
    return run_job(Job(os.fspath(job), values, dict(given)), options)
