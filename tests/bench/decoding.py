"""Times the GPU's decoders beside the host's, and checks their results.

    python tests/bench/decoding.py [PART]... [--only TEXT] [--frames N] [--folder DIR]

kernels  each codec by itself, on files that h5py wrote at several levels and chunk sizes
sums     whole processes that add up detector frames, with and without decoding on the GPU
others   likewise for jobs and files that leave the GPU few chunks at once, or suit the host
"""

import argparse
import functools
import itertools
import statistics
import subprocess
import tempfile
from multiprocessing import Pool
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import workloads as w
from bench import PROGRAM, timed

CODECS = {
    "bitshuffle-lz4": hdf5plugin.Bitshuffle(cname="lz4"),
    "lz4": hdf5plugin.LZ4(),
    "blosc-lz4": hdf5plugin.Blosc(cname="lz4"),
    "deflate": {"compression": "gzip"},
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "zstd": hdf5plugin.Zstd(),
}
VARIANTS = {
    "shuffle, deflate 1": {"compression": "gzip", "compression_opts": 1, "shuffle": True},
    "shuffle, deflate 6, fletcher32": {
        "compression": "gzip",
        "compression_opts": 6,
        "shuffle": True,
        "fletcher32": True,
    },
    "shuffle, zstd 9": {**hdf5plugin.Zstd(clevel=9), "shuffle": True},
    "shuffle, lzf": {"compression": "lzf", "shuffle": True},
    "blosclz": hdf5plugin.Blosc(cname="blosclz"),
    "blosc-zstd": hdf5plugin.Blosc(cname="zstd", clevel=3),
}
BATCH_BYTES = 220e6


def noisy_counts(rng):
    """Low bytes whose Huffman codes are nearly all of one length, and so synchronise slowly."""
    return lambda i: rng.normal(3000, 70, (2048, 2048)).astype("u2")


def sparse_counts(rng):
    return lambda i: (rng.random((2048, 2048)) < 0.001).astype("u2")


DATA = {
    "detector": lambda rng: w.detector_frames(rng)[0],
    "climate": w.climate_fields,
    "noisy": noisy_counts,
    "sparse": sparse_counts,
}
# The data, the codec, and the bytes of a chunk, if that is not one frame.
CASES = [
    *((data, codec, 0) for data in DATA for codec in [*CODECS, *VARIANTS]),
    *(
        (data, codec, chunk)
        for data, codec in [
            ("detector", "lz4"),
            ("detector", "zstd"),
            ("climate", "shuffle, deflate 1"),
        ]
        for chunk in [1 << 16, 1 << 20, 1 << 24]
    ),
]


def write_batch(folder, case, size=BATCH_BYTES):
    """The first layer of chunks is compressed, and the others repeat it."""
    data, codec, chunk_bytes = case
    draw = DATA[data](np.random.default_rng(7))
    first = draw(0)
    depth = max(1, round(chunk_bytes / first.nbytes))
    rows = min(len(first), chunk_bytes // first[0].nbytes or len(first))
    frames = round(size / first.nbytes / depth) * depth
    path = folder / f"{CASES.index(case)}-{size:.0f}.h5"
    with h5py.File(path, "w") as file:
        chunks, filters = (depth, rows, first.shape[1]), (CODECS | VARIANTS)[codec]
        batch = file.create_dataset(
            "data", (frames, *first.shape), first.dtype, chunks=chunks, **filters
        )
        batch[:depth] = [first, *map(draw, range(1, depth))]
        batch.flush()
        for frame, row in itertools.product(
            range(depth, frames, depth), range(0, len(first), rows)
        ):
            skipped, stored = batch.id.read_direct_chunk((0, row, 0))
            batch.id.write_direct_chunk((frame, row, 0), stored, skipped)
        return path, batch.nbytes / batch.id.get_storage_size()


def time_kernels(folder, arguments):
    cases = [case for case in CASES if arguments.only in f"{case[0]} {case[1]}"]
    with Pool() as pool:
        files = pool.map(functools.partial(write_batch, folder), cases, chunksize=1)
    words = [word for path, _ in files for word in (path, "/data")]
    command = [PROGRAM.with_name("h5mill_decoders"), *words]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print("data, codec, chunk, ratio: tasks, GB/s of one batch, of six at once, and of all cores")
    for (data, codec, chunk), (_, ratio), line in zip(
        cases, files, lines.splitlines(), strict=True
    ):
        size = f"{chunk >> 10} KiB" if chunk else "frame"
        print(f"{data:8} {codec:30} {size:9} {ratio:6.1f}: {line}")


def time_job(source, text, output, *options, on_host=False):
    program = [PROGRAM]
    if on_host:
        program = ["env", "H5MILL_WITHOUT=gpu-decoding", PROGRAM.with_name("h5mill_ablated")]
    job = ["eval", text, f"x={source}:/data", "-o", f"{output}:/y", "--overwrite", "--quiet"]
    return timed(*program, *job, *options)


def write_frames(folder, frames, codec):
    workload = functools.partial(w.detector, filters=CODECS[codec])
    return w.generate(workload, folder / f"{codec}.h5", frames)


def time_sums(folder, arguments):
    codecs = [codec for codec in CODECS if arguments.only in codec]
    with Pool() as pool:
        sizes = pool.map(functools.partial(write_frames, folder, arguments.frames), codecs)
    result = folder / "sum.h5"
    with h5py.File(folder / f"{codecs[0]}.h5") as file:
        expected = file["data"][: w.DISTINCT].sum(axis=0) * (arguments.frames // w.DISTINCT)
    for codec, (decoded, stored) in zip(codecs, sizes, strict=True):
        job = folder / f"{codec}.h5", "sum(x, axis=0)", result
        on_host = "" if arguments.no_host else f", {time_job(*job, on_host=True):.2f} s on the host"
        seconds = statistics.median(time_job(*job) for _ in range(3))
        with h5py.File(result) as file:
            np.testing.assert_array_equal(file["y"], expected)
        size = f"{decoded / 1e9:.1f} GB, ratio {decoded / stored:.1f}"
        print(f"{codec}: {size}: {seconds:.2f} s{on_host}", flush=True)


# The data and its codec, its decoded bytes, an expression, and options.
OTHERS = [
    ("detector", "deflate", 4e8, "sum(x, axis=0)", ""),
    ("detector", "zstd", 4e8, "sum(x, axis=0)", ""),
    ("sparse", "lz4", 8e9, "sum(x, axis=0)", ""),
    ("sparse", "deflate", 8e9, "sum(x, axis=0)", "--batch 6"),
    ("noisy", "lz4", 4e9, "sum(x, axis=0)", ""),
    ("noisy", "shuffle, deflate 1", 4e9, "sum(x, axis=0)", ""),
    ("detector", "lz4", 4e9, "float32(x)", "--shards --no-sync"),
    ("detector", "zstd", 4e9, "x", "--compression bslz4 --no-sync"),
    ("detector", "lz4", 4e9, "max(median_filter(x, (1, 7, 7)), axis=0)", ""),
]


def time_others(folder, _):
    files = sorted({((data, codec, 0), size) for data, codec, size, *_ in OTHERS})
    with Pool() as pool:
        written = pool.starmap(functools.partial(write_batch, folder), files, chunksize=1)
    for data, codec, size, text, options in OTHERS:
        job = written[files.index(((data, codec, 0), size))][0], text, folder / "result.h5"
        times = [time_job(*job, *options.split(), on_host=host) for host in [False, True] * 2]
        print(f"{size / 1e9} GB of {data} as {codec}, {text} {options}: ", end="")
        print(f"{min(times[::2]):.2f} s, {min(times[1::2]):.2f} s on the host", flush=True)


def main():
    parts = {"kernels": time_kernels, "sums": time_sums, "others": time_others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--only", default="", help="the cases whose name has this text")
    parser.add_argument("--frames", type=int, default=4096, help="a multiple of 16")
    parser.add_argument("--no-host", action="store_true", help="leave out the host's sums")
    parser.add_argument("--folder", default="/dev/shm", help="for the files, about 45 GB")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            parts[part](Path(folder), arguments)


if __name__ == "__main__":
    main()
