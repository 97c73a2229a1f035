"""Times the Python package beside its peers, and checks every result.

    PYTHONPATH=build/python python tests/bench/python_package.py [PART]... [--frames N]

start      `import h5mill` beside `import numpy`, and a small compute in a warm process
reduction  a sum of detector frames from Python and by the command
batches    those frames as shuffled batches, beside h5py in loader processes; it needs PyTorch
asarray    np.asarray of a deflate dataset, beside h5py
peers      reductions on the CPU, beside Dask, xarray and python-blosc2; it needs those,
           h5netcdf and psutil
"""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import h5mill
import h5py
import numpy as np
import workloads as w
from bench import CORES, PROGRAM, timed


def clocked(function, *arguments, **keywords):
    """The seconds of a call, and its result."""
    begin = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - begin, result


def least_of(repeats, *commands):
    """The least seconds of each whole process. They take turns, and so meet the same load."""
    return np.min([[timed(*command) for command in commands] for _ in range(repeats)], axis=0)


def source(workload, folder, frames):
    """The file, which is written once, and the frames that it repeats."""
    path = folder / f"{workload.__name__}-{frames}.h5"
    if not path.exists():
        w.generate(workload, path, frames)
    with h5py.File(path) as file:
        return path, file["data"][: w.DISTINCT]


def time_start(folder, arguments):
    imports = [[sys.executable, "-c", f"import {name}"] for name in ["numpy", "h5mill"]]
    numpy, ours = least_of(3, *imports)
    print(f"import: NumPy {numpy:.3f} s, h5mill with NumPy {ours:.3f} s")
    values = np.random.default_rng(7).integers(0, 1000, (16, 64, 64), "u2")
    with h5py.File(folder / "small.h5", "w") as file:
        file["data"] = values

    def with_h5py():
        with h5py.File(folder / "small.h5") as file:
            return file["data"][:].sum(axis=0)

    def with_h5mill(backend):
        return h5mill.open(folder / "small.h5", "data").sum(axis=0).compute(backend=backend)

    sides = {"h5py": with_h5py}
    for backend in sorted({"cpu", arguments.backend}):
        sides[f"h5mill, {backend}"] = functools.partial(with_h5mill, backend)
    for name, side in sides.items():
        times, results = zip(*(clocked(side) for _ in range(31)))
        assert (np.array(results) == values.sum(axis=0)).all()
        median = statistics.median(times[1:])
        print(f"open and sum 128 KiB, {name}: {median * 1e3:.1f} ms, first {times[0] * 1e3:.1f} ms")


SCRIPT = """
import sys, h5mill
path, output, backend = sys.argv[1:]
h5mill.open(path, "data").sum(axis=0).save(output, "/y", backend=backend, overwrite=True)
"""


def time_reduction(folder, arguments):
    """The command and the script both start a process and a GPU, and write the same file. The call
    is what a notebook pays for each reduction after its first."""
    path, distinct = source(w.detector, folder, arguments.frames)
    expected = distinct.sum(axis=0) * (arguments.frames // w.DISTINCT)
    outputs, backend = [folder / "command.h5", folder / "script.h5"], arguments.backend
    words = ["sum(x, axis=0)", f"x={path}:/data", "-o", f"{outputs[0]}:/y", "--backend", backend]
    command, script = least_of(
        3,
        [PROGRAM, "eval", *words, "--overwrite", "--quiet"],
        [sys.executable, "-c", SCRIPT, path, outputs[1], backend],
    )
    for output in outputs:
        with h5py.File(output) as file:
            assert np.array_equal(file["y"], expected)

    def call():
        return h5mill.open(path, "data").sum(axis=0).compute(backend=backend)

    times, results = zip(*(clocked(call) for _ in range(3)))
    assert all(np.array_equal(result, expected) for result in results)
    print(f"sum of {arguments.frames} frames: command {command:.2f} s, script {script:.2f} s,")
    print(f"  a call in a running interpreter {min(times):.2f} s")


class H5pyBatches:
    """A worker decodes a whole batch straight into shared memory, which saves collating it. That
    memory is new, as is usual for a DataLoader, or else a slot of `ring`."""

    def __init__(self, path, ring=None):
        self.path, self.ring, self.data = path, ring, None

    def __getitem__(self, task):
        import torch

        number, rows = task
        if self.data is None:
            self.data = h5py.File(self.path, rdcc_nbytes=0)["data"]
        if self.ring is None:
            memory = torch.UntypedStorage._new_shared(
                len(rows) * self.data.nbytes // len(self.data)
            )
            frames = torch.empty(0, dtype=torch.uint16).set_(memory).view(-1, *self.data.shape[1:])
        else:
            frames = self.ring[number % len(self.ring)]
        for frame, row in zip(frames.numpy(), rows):
            self.data.read_direct(frame, row)
        return frames if self.ring is None else None


def time_batches(folder, arguments):
    """Each side's first epoch starts its processes or its GPU, and pins its memory. A DataLoader
    copies each batch to pinned memory. With a ring that is pinned once, h5py does not need that."""
    import torch

    path, distinct = source(w.detector, folder, arguments.frames)
    checksums = distinct.reshape(w.DISTINCT, -1).view("i8").sum(axis=1)
    device = "cpu" if arguments.backend == "cpu" else "cuda"
    size, tasks = arguments.batch, []
    how = {"batch_size": None, "sampler": tasks, "num_workers": CORES, "persistent_workers": True}
    ring = torch.empty(2 * CORES + 2, size, *distinct.shape[1:], dtype=torch.uint16).share_memory_()
    usual = torch.utils.data.DataLoader(H5pyBatches(path), pin_memory=device == "cuda", **how)
    in_ring = torch.utils.data.DataLoader(H5pyBatches(path, ring), **how)
    iter(in_ring)  # forks, before the ring is pinned
    if device == "cuda":
        torch.cuda.check_error(
            torch.cuda.cudart().cudaHostRegister(ring.data_ptr(), ring.nbytes, 0)
        )

    def with_h5py(loader, seed, frames):
        order = np.random.default_rng(seed).permutation(frames).reshape(-1, size)
        tasks[:] = enumerate(order.tolist())
        for number, batch in enumerate(loader):
            if batch is None:  # the slot is filled again soon, so wait for its upload
                yield ring[number % len(ring)].to(device), order[number]
            else:
                yield batch.to(device, non_blocking=True), order[number]

    def with_h5mill(seed, frames):
        x = h5mill.open(path, "data")[:frames]
        for batch in x.batches(size, device=device, shuffle=seed, backend=arguments.backend):
            yield torch.from_dlpack(batch), batch.index

    def epoch(side, seed, frames):
        """The consumer reads every byte, on the device."""
        seen = [(it.flatten(1).view(torch.int64).sum(1), rows) for it, rows in side(seed, frames)]
        sums, rows = torch.cat([it[0] for it in seen]), np.concatenate([it[1] for it in seen])
        assert np.array_equal(sums.cpu(), checksums[rows % w.DISTINCT])
        assert np.array_equal(np.sort(rows), np.arange(frames))

    sides = {
        "h5mill": (with_h5mill, 3),
        "h5py with a pinned ring": (functools.partial(with_h5py, in_ring), 3),
        "h5py with pin_memory": (functools.partial(with_h5py, usual), 1),
    }
    for name, (side, epochs) in sides.items():
        first, _ = clocked(epoch, side, 0, min(arguments.frames, 2 * CORES * size))
        print(f"a first, short epoch, {name}: {first:.2f} s")
        times = [clocked(epoch, side, 1 + i, arguments.frames)[0] for i in range(epochs)]
        seconds = statistics.median(times)
        rate = distinct[0].nbytes * arguments.frames / seconds / 1e9
        print(f"an epoch in batches of {size}, {name}: {seconds:.3f} s, {rate:.1f} GB/s")


def time_asarray(folder, arguments):
    path, distinct = source(w.climate, folder, arguments.fields)

    def with_h5py():
        with h5py.File(path) as file:
            return file["data"][:]

    sides = {
        "h5py": (with_h5py, 1),
        "np.asarray": (lambda: np.asarray(h5mill.open(path, "data")), 3),
        "compute on the CPU": (lambda: h5mill.open(path, "data").compute(backend="cpu"), 3),
    }
    for name, (side, repeats) in sides.items():
        times = []
        for _ in range(repeats):
            seconds, values = clocked(side)
            assert (values.reshape(-1, *distinct.shape) == distinct).all()
            times.append(f"{seconds:.3f}")
            size = values.nbytes
            del values
        print(f"{size / 1e9:.1f} GB of deflate, {name}: {', '.join(times)} s")


def time_peers(folder, arguments):
    import python_peers

    python_peers.compare(
        {
            "detector": source(w.detector, folder, arguments.frames)[0],
            "climate": source(w.climate, folder, arguments.fields)[0],
        },
        arguments.repeats,
    )


def main():
    parts = [time_start, time_reduction, time_asarray, time_batches, time_peers]
    parts = {part.__name__.removeprefix("time_"): part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--backend", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--frames", type=int, default=4096, help="of the detector, 16 times N")
    parser.add_argument("--fields", type=int, default=512, help="of the climate, 16 times N")
    parser.add_argument("--batch", type=int, default=16, help="frames, a divisor of --frames")
    parser.add_argument("--repeats", type=int, default=3, help="of each of the peers")
    parser.add_argument("--folder", default="/dev/shm", help="for the files, about 8 GB")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{CORES} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for part in arguments.parts or parts:
            parts[part](Path(folder), arguments)


if __name__ == "__main__":
    main()
