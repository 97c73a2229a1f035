"""Times the start and the whole of a sum over very many chunks, and checks it.

    python tests/bench/many_chunks.py [--chunks N] [--ranks N] [--backend cpu] [--folder DIR]

Each of HDF5's three common chunk indices gets a file with chunks of 64 bytes. The time of the
first batch is the end of its kernels in the run's trace.
"""

import argparse
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np
from bench import PROGRAM, timed

ROW = np.arange(16, dtype="i4")
V110 = {"libver": ("v110", "v110")}
INDICES = {
    "B-tree": ({}, {}),
    "fixed array": (V110, {}),
    "extensible array": (V110, {"maxshape": (None, len(ROW))}),
}


def generate(path, chunks, file_options, storage):
    with h5py.File(path, "w", **file_options) as file:
        x = file.create_dataset("x", (chunks, len(ROW)), "i4", chunks=(1, len(ROW)), **storage)
        for first in range(0, chunks, 1000):
            x[first : first + 1000] = np.arange(first, min(first + 1000, chunks))[:, None] + ROW


def measure(folder, chunks, arguments):
    command = ["mpirun", "--oversubscribe", "-n", arguments.ranks, PROGRAM, "eval", "sum(x)"]
    command += [f"x={folder}/in.h5:/x", "-o", f"{folder}/out.h5:/sum", "--overwrite", "--quiet"]
    command += ["--backend", arguments.backend, "--host-memory", "32M"]
    seconds = timed(*command, "--report", folder / "report.json", "--trace", folder / "trace.json")
    with h5py.File(folder / "out.h5") as result:
        assert result["sum"][()] == len(ROW) * chunks * (chunks - 1) // 2 + chunks * int(ROW.sum())
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    first = min(it["ts"] + it["dur"] for it in events if it["name"] == "compute") / 1e6
    ranks = json.loads((folder / "report.json").read_text())["ranks"]
    memory = max(rank["peak_host_bytes"] for rank in ranks) / 2**20
    return f"first batch after {first:.2f} s, all after {seconds:.1f} s, {memory:.0f} MiB a rank"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=10_000_000)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--folder", help="for the file, 1.1 GB")
    arguments = parser.parse_args()
    for name, (file_options, storage) in INDICES.items():
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            generate(Path(folder) / "in.h5", arguments.chunks, file_options, storage)
            print(f"{name}: {measure(Path(folder), arguments.chunks, arguments)}", flush=True)


if __name__ == "__main__":
    main()
