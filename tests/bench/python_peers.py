"""Reductions over HDF5 by h5mill's CPU back end, Dask, xarray and python-blosc2.

Each peer runs in several configurations, so that its best one counts. Imports, the start of
worker processes and a first run are left out of the times; opening the file is in.
"""

import functools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import blosc2
import dask
import dask.array
import h5mill
import h5py
import numpy as np
import psutil
import workloads as w
import xarray
from bench import CORES

# The workload, and methods with their axes.
REDUCTIONS = [
    ("detector", ["sum"], 0),
    ("detector", ["max"], (1, 2)),
    ("climate", ["mean"], 0),
    ("climate", ["mean", "std"], 0),
]


class Reopened:
    """A dataset that can be pickled, since a worker process opens the file for itself."""

    def __init__(self, path):
        self.path = path
        with h5py.File(path) as file:
            self.shape, self.dtype, self.ndim = file["data"].shape, file["data"].dtype, 3

    def __getitem__(self, key):
        with h5py.File(self.path, rdcc_nbytes=0) as file:
            return file["data"][key]


def reduced(x, methods, axis):
    return [getattr(x, method)(axis=axis) for method in methods]


def with_h5mill(path, methods, axis):
    return h5mill.compute(*reduced(h5mill.open(path, "data"), methods, axis), backend="cpu")


def with_dask(path, methods, axis, frames, scheduler):
    x = dask.array.from_array(Reopened(path), chunks=(frames, -1, -1), inline_array=True)
    return dask.compute(*reduced(x, methods, axis), scheduler=scheduler, chunksize=1)


def with_xarray(path, methods, axis, frames, scheduler, engine):
    how = {"phony_dims": "sort"} if engine == "h5netcdf" else {}
    with xarray.open_dataset(path, engine=engine, **how) as file:
        x = file["data"].chunk(dict(zip(file["data"].dims, (frames, -1, -1))))
        dims = [x.dims[i] for i in np.atleast_1d(axis)]
        lazy = [getattr(x, method)(dims, skipna=False) for method in methods]
        return dask.compute(*lazy, scheduler=scheduler, chunksize=1)


def with_blosc2(path, methods, axis, frames):
    with h5py.File(path, rdcc_nbytes=0) as file:
        x = blosc2.SimpleProxy(file["data"], chunks=(frames, *file["data"].shape[1:]))
        return [getattr(blosc2, method)(x, axis=axis) for method in methods]


def sides(pool, workload):
    """HDF5 runs one call at a time in a process, so only Dask's processes decode in parallel."""
    yield "h5mill", with_h5mill
    engine = "netcdf4" if workload == "climate" else "h5netcdf"  # which has hdf5plugin's filters
    for frames in [4, 16, 64, 128]:
        for name, scheduler in [("threads", "threads"), ("processes", pool)]:
            how, text = {"frames": frames, "scheduler": scheduler}, f"{name}, {frames} frames"
            yield f"Dask, {text}", functools.partial(with_dask, **how)
            yield f"xarray, {text}", functools.partial(with_xarray, **how, engine=engine)
    for frames in [1, 8]:
        yield f"python-blosc2, {frames} frames", functools.partial(with_blosc2, frames=frames)


def expected_values(path, methods, axis):
    with h5py.File(path) as file:
        distinct, repeats = file["data"][: w.DISTINCT], len(file["data"]) // w.DISTINCT
    for method, values in zip(methods, reduced(distinct.astype("f8"), methods, axis)):
        if axis != 0:
            yield np.tile(values, repeats)
        else:
            yield values * (repeats if method == "sum" else 1)


def clocks():
    """The seconds on the wall, and those of the CPU in this process and its workers."""
    workers = sum(sum(it.cpu_times()[:2]) for it in psutil.Process().children())
    return np.array([time.perf_counter(), time.process_time() + workers])


def compare(paths, repeats):
    """All sides run once. Then h5mill and the best configuration of each peer take turns."""
    # A worker imports the main module, and with it hdf5plugin.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(CORES, context) as pool:
        list(pool.map(time.sleep, [1] * CORES))
        for workload, methods, axis in REDUCTIONS:
            job = paths[workload], methods, axis
            measure = functools.partial(measured, job, list(expected_values(*job)))
            candidates = dict(sides(pool, workload))
            first = {name: measure(side)[0] for name, side in candidates.items()}
            best = {name.split(",")[0]: name for name in sorted(first, key=first.get)[::-1]}
            rounds = [[measure(candidates[it]) for it in best.values()] for _ in range(repeats)]
            print(f"{' and '.join(methods)} over axis {axis} of {paths[workload].name}")
            for name, (wall, cpu) in zip(best.values(), np.min(rounds, axis=0)):
                print(f"  {name:30} {wall:6.2f} s, {cpu:6.2f} s of CPU")


def measured(job, expected, side):
    """The peers add float32 in float32, hence the tolerance."""
    begin = clocks()
    results = side(*job)
    seconds = clocks() - begin
    for result, values in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, values, rtol=1e-3 if result.dtype.kind == "f" else 0)
    return seconds
