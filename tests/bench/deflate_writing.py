"""Times the writing of deflate with the GPU's encoder and with the host's, and compares sizes.

    python tests/bench/deflate_writing.py rates [FIELD]... [--gigabytes N] [--options '--no-sync']
    python tests/bench/deflate_writing.py sizes [FILE]...

For the rates, a virtual dataset repeats uncompressed frames, so that writing is all the work. The
encoder's own rate includes the transfer to the host, with one batch at a time. The sizes are over
those of zlib's level 1 and of the host's default level, for the fields below and the files' arrays.
"""

import argparse
import json
import subprocess
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from bench import PROGRAM

SHAPE = (8, 721, 1440)
CHUNK_BYTES = [1 << 16, 1 << 20, 1 << 24]


def fields():
    rng = np.random.default_rng(7)
    step, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    waves = (6 * np.sin(x / 37 + step / 3) * np.cos(y / 23)).astype("f4")
    smooth = (250 + 50 * np.sin(np.pi * y / 720)).astype("f4") + waves
    kelvin = np.round((smooth + 0.3 * rng.standard_normal(SHAPE, "f4")) * 512) / 512
    return {
        "climate": lambda: kelvin,
        "anomaly": lambda: kelvin - kelvin.mean(axis=0),
        "smooth": lambda: smooth,
        "packed": lambda: ((kelvin - 275) / 0.0021).astype("i2"),
        "masked": lambda: np.where(waves[0] > 1, np.float32(1e20), kelvin),
        "sparse": lambda: rng.poisson(0.05, SHAPE).astype("u2"),
        "counts": lambda: rng.poisson(14, SHAPE).astype("u2"),
        "constant": lambda: np.full(SHAPE, 1.234, "f4"),
        "noise": lambda: rng.integers(0, 1 << 16, SHAPE, "u2"),
    }


def write(folder, datasets, encoder, options=()):
    """The seconds of the whole process, and its report."""
    inputs = {dataset["expr"]: f"in.h5:/{dataset['expr']}" for dataset in datasets.values()}
    stored = {path: dataset | {"compression": "deflate"} for path, dataset in datasets.items()}
    (folder / "job.yaml").write_text(json.dumps({"inputs": inputs, "datasets": stored}))
    (folder / f"{encoder}.h5").unlink(missing_ok=True)
    program = [PROGRAM]
    if encoder == "host":
        program = ["env", "H5MILL_WITHOUT=gpu-encoding", PROGRAM.with_name("h5mill_ablated")]
    command = ["run", "job.yaml", "-o", f"{encoder}.h5", "--report", "report.json", "--quiet"]
    begin = time.perf_counter()
    subprocess.run([*program, *command, *options], cwd=folder, check=True)
    return time.perf_counter() - begin, json.loads((folder / "report.json").read_text())


def time_field(folder, name, frames, arguments):
    repeats = max(1, round(arguments.gigabytes * 1e9 / frames.nbytes))
    layout = h5py.VirtualLayout((repeats * len(frames), *frames.shape[1:]), frames.dtype)
    with h5py.File(folder / "in.h5", "w") as file:
        source = h5py.VirtualSource(file.create_dataset("frames", data=frames))
        for i in range(repeats):
            layout[i * len(frames) : (i + 1) * len(frames)] = source
        gigabytes = file.create_virtual_dataset("x", layout).nbytes / 1e9
    job = {"/x": {"expr": "x"}}
    _, report = write(folder, job, "gpu", ["--no-sync", "--streams", "1"])
    alone = gigabytes / report["ranks"][0]["busy"]["download"]
    print(f"{name}, {gigabytes:.1f} GB: the encoder alone {alone:.1f} GB/s")
    for encoder in "gpu", "host":
        options = arguments.options.split()
        runs = [write(folder, job, encoder, options) for _ in range(arguments.repeats)]
        seconds, report = sorted(runs, key=lambda run: run[0])[len(runs) // 2]
        with h5py.File(folder / f"{encoder}.h5") as file:
            np.testing.assert_array_equal(file["x"][-1], frames[-1])
        (folder / f"{encoder}.h5").unlink()
        busy = ", ".join(f"{stage} {s:.2f}" for stage, s in report["ranks"][0]["busy"].items())
        print(f"  {encoder}: {seconds:.2f} s, {gigabytes / seconds:.1f} GB/s", end=", ")
        print(f"{report['bytes_written'] / 1e9:.2f} GB stored; busy: {busy}", flush=True)


def large_arrays(path):
    found = {}

    def visit(name, item):
        is_numeric = isinstance(item, h5py.Dataset) and item.dtype.kind in "iuf"
        if is_numeric and CHUNK_BYTES[0] <= item.nbytes <= 1 << 26:
            found[f"{Path(path).name}:{name}"] = item[...]

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


def zlib_size(array, chunk):
    padded = np.pad(array, (0, -len(array) % chunk)).astype(array.dtype.newbyteorder("="))
    chunks = padded.view("u1").reshape(-1, chunk, array.itemsize)
    return sum(len(zlib.compress(elements.T.tobytes(), 1)) for elements in chunks)


def compare_sizes(folder, arrays):
    flat = {f"x{i}": array.ravel() for i, array in enumerate(arrays.values())}
    with h5py.File(folder / "in.h5", "w") as file:
        file.update(flat)
    job = {
        f"/{key}_{size}": {"expr": key, "chunks": [min(size // array.itemsize, len(array))]}
        for key, array in flat.items()
        for size in CHUNK_BYTES
    }
    for encoder in "gpu", "host":
        write(folder, job, encoder, ["--no-sync"])
    with ThreadPoolExecutor() as pool:
        sizes = pool.map(lambda d: zlib_size(flat[d["expr"]], *d["chunks"]), job.values())
    by_zlib = dict(zip(job, sizes, strict=True))
    print("over zlib's level 1 / over the host's default, in chunks of", *CHUNK_BYTES, "bytes")
    with h5py.File(folder / "gpu.h5") as gpu, h5py.File(folder / "host.h5") as host:
        for name, key in zip(arrays, flat, strict=True):
            for path in (f"/{key}_{size}" for size in CHUNK_BYTES):
                assert np.array_equal(gpu[path], flat[key], equal_nan=True), name
                ours, theirs = (file[path].id.get_storage_size() for file in (gpu, host))
                print(f"{ours / by_zlib[path]:.3f} / {ours / theirs:.3f}", end="   ")
            print(f"{name}, ratio {flat[key].nbytes / ours:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rates", "sizes"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--folder")
    parser.add_argument("--gigabytes", type=float, default=17)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--options", default="", help="of h5mill, for the timed runs")
    arguments = parser.parse_args()
    makers = fields()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        if arguments.what == "rates":
            for name in arguments.names or ["climate", "packed", "sparse"]:
                time_field(Path(folder), name, makers[name](), arguments)
        else:
            arrays = {name: make() for name, make in makers.items()}
            for path in arguments.names:
                arrays |= large_arrays(path)
            compare_sizes(Path(folder), arrays)


if __name__ == "__main__":
    main()
