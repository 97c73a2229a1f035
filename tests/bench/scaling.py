"""Measures the figures of docs/scaling.md: python tests/bench/scaling.py [PART]...

Times are from the run with the least CPU time of three, which other work disturbs least.
Files go to TMPDIR. H5MILL_TEST_BACKEND chooses the back end."""

import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import h5py
import numpy as np
from compare import assert_same
from file_traffic import FOLDER, LAYOUTS, TRACED, file_calls, write_many
from harness import PROGRAM, Mill, Stored, backend, memory
from operations import KINDS, METERED, run_kind, usage, write_inputs
from samples import BITSHUFFLE_LZ4, counts
from scipy import ndimage

MIB = 1 << 20


def write_input(mill, chunks, frame):
    with h5py.File(mill.folder / "in.h5", "w") as file:
        x = file.create_dataset("x", (chunks, *frame), "u2", chunks=(1, *frame), **BITSHUFFLE_LZ4)
        x[0] = counts(frame, rate=0.2)
        stored = x.id.read_direct_chunk((0, 0, 0))[1]
        for chunk in range(1, chunks):
            x.id.write_direct_chunk((chunk, 0, 0), stored)


def measure(mill, datasets, *options, ranks=1):
    """A row for each rank: its CPU seconds, its peak resident bytes, and the run's seconds."""
    job, runs = {"inputs": {"x": "in.h5:/x"}, "datasets": datasets}, []
    for _ in range(3):
        began = time.monotonic()
        outcome = mill.run(job, *options, ranks=ranks, prefix=METERED)
        seconds = time.monotonic() - began
        outcome.output.unlink()
        runs.append(np.c_[usage(outcome), np.full(ranks, seconds)])
    return min(runs, key=lambda run: run[:, 0].sum())


def ten_times_the_input(mill):
    datasets = {
        "sum": "sum(x, axis=0)",
        "peak": "max(x - mean(x, axis=0), axis=(1, 2))",
        "hits": {"expr": "x > 2", "compression": "bitshuffle-lz4", "chunks": [1, 512, 512]},
    }
    for frames in (400, 4000):
        write_input(mill, frames, (512, 512))
        ((cpu, peak, seconds),) = measure(mill, datasets, *memory("32M"))
        print(f"{frames} frames: {cpu:.2f} s of CPU, {seconds:.2f} s, {peak / MIB:.1f} MiB")


def per_chunk(mill):
    """Slopes between two inputs of tiny chunks, too many to keep their places, on four ranks."""
    few, many = 200_000, 500_000
    copy = {"y": {"expr": "x", "compression": "bitshuffle-lz4", "chunks": [1, 4, 8]}}
    indexing, copying = [], []
    for chunks in (few, many):
        write_input(mill, chunks, (4, 8))
        options = ("--batch", 1000, "--threads", 1)
        indexing.append(measure(mill, {"y": "x[:2]"}, *options, ranks=4))
        copying.append(measure(mill, copy, *options, ranks=4))
    index, whole = ((two - one) / (many - few) for one, two in (indexing, copying))
    for what, (cpu, size, _) in {
        "every rank, for each chunk of the input": index[1],
        "a rank, for each chunk that it reads and writes": 4 * (whole[1] - index[1]),
        "rank 0 besides, for each chunk of the output": whole[0] - whole[1],
    }.items():
        print(f"{what}: {cpu * 1e6:.1f} us, {size:.0f} bytes")


def per_rank(mill):
    write_input(mill, 64, (4, 8))
    for ranks in (2, 8, 32):
        used = measure(mill, {"y": "sum(x, axis=0)"}, "--batch", 1, "--threads", 1, ranks=ranks)
        for who, (cpu, peak, _) in {"rank 0": used[0], "others": np.median(used[1:], 0)}.items():
            print(f"{ranks} ranks, {who}: {cpu * 1e3:.0f} ms of CPU, {peak / MIB:.1f} MiB")


def build_mpi_counter(mill):
    """Returns the prefix that preloads it."""
    library = mill.folder / "count_mpi.so"
    source = Path(__file__).with_name("count_mpi.c")
    subprocess.run(["mpicc", "-shared", "-fPIC", source, "-o", library], check=True)
    symbols = subprocess.check_output(["nm", "-D", "--undefined-only", PROGRAM], text=True)
    moves_data = r"(?i)\bMPI_\w*(?:send|recv|cast|reduce|gather|scatter|alltoall|barrier|scan)\w*"
    missed = [
        call for call in re.findall(moves_data, symbols) if f"P{call}(" not in source.read_text()
    ]
    assert not missed, f"{source.name} does not count {missed}"
    return ["env", f"LD_PRELOAD={library}"]


def run_on_many_files(mill, source, x, **how):
    datasets = {
        "sum": "sum(x, axis=0)",
        "peak": "max(x, axis=(1, 2))",
        "y": {"expr": "x + 1", "like": "x", "compression": "bitshuffle-lz4", "chunks": [1, 8, 16]},
    }
    job = {"inputs": {"x": source}, "datasets": datasets}
    outcome = mill.run(job, "--batch", 8, "--threads", 1, "--no-sync", **how)
    assert_same(outcome.data["y"], x + 1)
    assert_same(outcome.data["sum"], x.sum(axis=0))
    return outcome


def traffic(mill):
    """The table of opens and messages. Two runs, since strace would slow down the second."""
    source, x = write_many(mill, "glob", 1000)
    counter = build_mpi_counter(mill)
    print("| Ranks | Opens in all | Opens | Stats | Collectives | Messages | KiB |")
    print("| --- " * 7 + "|")
    for ranks in (1, 2, 4, 8, 16, 32, 64):
        run_on_many_files(mill, source, x, ranks=ranks, prefix=TRACED)
        table = np.zeros((ranks, 5), int)
        table[:, :2] = [(calls["opens"], calls["stats"]) for calls in file_calls(mill, ranks)]
        printed = run_on_many_files(mill, source, x, ranks=ranks, prefix=counter).stdout
        lines = re.findall(r"mpi (\d+) (\d+) (\d+) (\d+)", printed)
        assert ranks == 1 or len(lines) == ranks, printed
        for rank, collectives, messages, size in np.array(lines, int):
            table[rank, 2:] = collectives, messages, round(size / 1024)
        cells = [f"{c[0]:,} / {c[1:].max():,}" if ranks > 1 else f"{c[0]:,}" for c in table.T]
        print(f"| {ranks} | {table[:, 0].sum():,} | {' | '.join(cells)} |", flush=True)


def layouts(mill):
    """The table of the ways in which many files arise."""
    print("| Input | Opens | Stats | Reads of a folder | Reads | Reads by one rank alone |")
    print("| --- " * 6 + "|")
    for layout in LAYOUTS:
        source, x = write_many(mill, layout, 1000)
        totals = []
        for ranks in (16, 1):
            run_on_many_files(mill, source, x, ranks=ranks, prefix=TRACED)
            totals.append(np.sum([list(calls.values()) for calls in file_calls(mill, ranks)], 0))
        cells = " | ".join(f"{count:,}" for count in [*totals[0], totals[1][-1]])
        print(f"| {layout} | {cells} |", flush=True)
        shutil.rmtree(mill.folder / FOLDER)


def every_kind(mill):
    """The time of a run that does nothing is taken off, or it would hide faster growth."""
    measured = []
    for frames in (1000, 10_000):
        inputs = write_inputs(mill, frames)
        runs = [[run_kind(mill, kind, inputs, *memory("16M")) for kind in KINDS] for _ in range(3)]
        measured.append(np.min(runs, axis=0))
    idle_runs = [usage(mill.succeed("eval", "1", prefix=METERED))[0] for _ in range(3)]
    idle, idle_peak = np.min(idle_runs, axis=0)
    print(f"no work: {idle:.3f} s of CPU, {idle_peak / MIB:.0f} MiB")
    for kind, (short, low), (long, high) in zip(KINDS, *measured, strict=True):
        print(
            f"{kind}: {short:.2f} and {long:.2f} s of CPU, {(long - idle) / (short - idle):.1f} "
            f"times; {low / MIB:.0f} and {high / MIB:.0f} MiB"
        )


def least_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.monotonic()
        work()
        times.append(time.monotonic() - began)
    return min(times)


def long_windows(mill):
    """File to file. h5mill's time is that of the whole process; SciPy's leaves out its start."""
    v = np.random.default_rng(1).random(50_000_000 if backend() == "cpu" else 150_000_000, "f4")
    mill.save("in.h5", {"v": v})
    for name, size in [
        ("uniform_filter", 1001),
        ("uniform_filter", 100_001),
        ("maximum_filter", 1001),
    ]:
        command = ["eval", f"{name}(v, {size})", "v=in.h5:/v", "-o", "out.h5:/y"]
        ours = least_seconds(lambda c=command: mill.succeed(*c, "--overwrite", "--no-sync"), 2)
        began = time.monotonic()
        with (
            h5py.File(mill.folder / "in.h5") as file,
            h5py.File(mill.folder / "peer.h5", "w") as out,
        ):
            loaded, filtering = file["v"][()], time.monotonic()
            expected = getattr(ndimage, name)(loaded, size)
            filtering = time.monotonic() - filtering
            out["y"] = expected
        theirs = time.monotonic() - began
        with h5py.File(mill.folder / "out.h5") as file:
            assert_same(file["y"][::997], expected[::997], ulps=1)
        print(
            f"{name}(v, {size}) of {v.size:,} float32, {backend()}: {ours:.2f} s; "
            f"SciPy {theirs:.2f} s, of which {filtering:.2f} s in the filter"
        )


def costly_values(mill):
    """A value alone, and with its extremes and a scaled copy. Times are of whole processes."""
    side = 256 if backend() == "cpu" else 1024
    inputs = mill.save("in.h5", {"x": np.random.default_rng(1).random((side, 256, side), "f4")})
    scaled = "uint8((v - min(v)) / (max(v) - min(v)) * 255)"
    jobs = [{"v": "v"}, {"v": "v", "least": "min(v)", "most": "max(v)", "scaled": scaled}]
    reconstruction = f"fbp(x, arange({side}) * pi / {side}, {side / 2})"
    for value in ["x * 2", "median_filter(x, (1, 7, 7))", "abs(fft2(x))", reconstruction]:
        figures = []
        for datasets in jobs:
            job = mill.job_file({"inputs": inputs, "let": {"v": value}, "datasets": datasets})
            run = [
                "run",
                job,
                "-o",
                "out.h5",
                "--overwrite",
                "--no-sync",
                "--report",
                "report.json",
            ]
            seconds = least_seconds(lambda r=run: mill.succeed(*r))
            report = json.loads((mill.folder / "report.json").read_text())
            figures.append(f"{seconds:.2f} s (kernels {report['ranks'][0]['busy']['compute']:.2f})")
        with h5py.File(mill.folder / "out.h5") as file:
            v, least, most = file["v"][0], file["least"][()], file["most"][()]
            assert_same(file["scaled"][0], np.uint8((v - least) / (most - least) * 255))
        reads = report["bytes_decoded"] / (4 * 256 * side**2)
        print(f"{value}: {figures[0]} alone, {figures[1]} with the rest in {reads:.0f} reads")


def planning(mill):
    """The whole of `h5mill check`, beside h5py opening the same inputs."""
    frames = np.ones((20, 8, 8), "float32")
    for count in (1000, 4000):
        each = range(count)
        together = mill.save("all.h5", {f"v{i}": frames for i in each})
        apart = {f"v{i}": mill.save(f"{i}.h5", {"v": frames})["v"] for i in each}
        stack = Stored(None, shape=(4000, 512, 512), dtype="u2", chunks=(1, 512, 512))
        one = mill.save("one.h5", {"x": stack})
        for what, (inputs, formula) in {
            "scaled inputs of one file": (together, "v{0} * 2"),
            "scaled inputs, a file each": (apart, "v{0} * 2"),
            "means of inputs, a file each": (apart, "mean(v{0}, axis=0)"),
            "counts over one input": (one, "sum(x > {0})"),
            "frames of one input": (one, "x[{0}]"),
        }.items():
            job = {"inputs": inputs, "datasets": {f"d{i}": formula.format(i) for i in each}}
            check = ["check", mill.job_file(job), "-o", "planned.h5", "--backend", "cpu"]
            ours = least_seconds(lambda c=check: mill.succeed(*c))
            theirs = least_seconds(lambda named=inputs: open_with_h5py(mill, named))
            print(f"{count} {what}: {ours:.2f} s; h5py opens the inputs in {theirs:.2f} s")


def open_with_h5py(mill, inputs):
    for name, locations in itertools.groupby(inputs.values(), lambda at: at.split(":")[0]):
        with h5py.File(mill.folder / name) as file:
            for location in locations:
                assert file[location.split(":")[1]].shape


PARTS = [
    ten_times_the_input,
    every_kind,
    long_windows,
    costly_values,
    planning,
    per_chunk,
    per_rank,
    traffic,
    layouts,
]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"the parts are {', '.join(by_name)}")
    for chosen in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as folder:
            by_name[chosen](Mill(Path(folder)))
