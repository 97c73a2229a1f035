"""Four ranks, one of them at a tenth of its speed: python tests/bench/balance.py [EARLIER_PROGRAM]

A run is timed by the report's `streaming_seconds`. The ideal is the time with equal ranks, times
4 / 3.1. The ranks are slowed in two ways:

paced    h5mill_stressed's device sleeps 4 ms for each batch, or 40 ms; that needs hardly any cores
stopped  a rank gets SIGSTOP for 45 ms of every 50. With eight cores or more, the ranks compute on
         two cores each with the CPU back end; with fewer, they are paced as well.

With an earlier build of h5mill, it also compares the two on equal ranks that are not paced.
Files go to TMPDIR. H5MILL_TEST_BACKEND chooses the back end."""

import contextlib
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import h5py
from harness import PROGRAM, Mill, backend
from samples import BITSHUFFLE_LZ4, counts
from trial import NOTING_PIDS, at_pace, wait_until

RANKS, SLOWDOWN, PACE, PERIOD = 4, 10, 0.004, 0.05
CORES = len(os.sched_getaffinity(0))


def make_job(mill, name, frames, frame, copies=False):
    with h5py.File(mill.folder / name, "w") as file:
        x = file.create_dataset("x", (frames, *frame), "u2", chunks=(1, *frame), **BITSHUFFLE_LZ4)
        x[0] = counts(frame, rate=0.02)
        stored = x.id.read_direct_chunk((0, 0, 0))[1]
        for number in range(1, frames):
            x.id.write_direct_chunk((number, 0, 0), stored)
    datasets = {"sum": "sum(x, axis=0)", "light": "max(log1p(float32(x)), axis=(1, 2))"}
    if copies:
        datasets["copy"] = {"expr": "x + 1", "compression": "bitshuffle-lz4", "chunks": [1, *frame]}
    return mill.job_file({"inputs": {"x": f"{name}:/x"}, "datasets": datasets})


def stop_and_continue(mill, launcher, rank):
    """From when the run has locked its output, and so has started MPI, until it lets go."""
    lock = mill.folder / ".out.h5.lock"
    wait_until(lambda: lock.exists() or launcher.poll() is not None, pause=0.001)
    process = int((mill.folder / f"pid{rank}").read_text())
    with contextlib.suppress(ProcessLookupError):
        while lock.exists():
            os.kill(process, signal.SIGSTOP)
            time.sleep(PERIOD - PERIOD / SLOWDOWN)
            os.kill(process, signal.SIGCONT)
            time.sleep(PERIOD / SLOWDOWN)


def run(mill, job, *options, stopped=None, **how):
    """The seconds of streaming, and the batches of each rank."""
    options += ("-o", "out.h5", "--overwrite", "--no-sync", "--report", "report.json")
    launcher = mill.start("run", job, *options, ranks=RANKS, prefix=NOTING_PIDS, **how)
    if stopped is not None:
        stop_and_continue(mill, launcher, stopped)
    outcome = mill.finish(launcher)
    assert outcome.status == 0, str(outcome)
    report = json.loads((mill.folder / "report.json").read_text())
    return report["streaming_seconds"], [rank["batches"] for rank in report["ranks"]]


def paced(slow=None):
    return at_pace(*(PACE * (SLOWDOWN if rank == slow else 1) for rank in range(RANKS)))


def compare(what, equal, slowed):
    print(f"{what}, equal ranks: {equal[0]:.2f} s, batches {equal[1]}")
    ideal = equal[0] * RANKS / (RANKS - 1 + 1 / SLOWDOWN)
    for rank, (seconds, batches) in slowed.items():
        print(f"  rank {rank} slow: {seconds:.2f} s, {seconds / ideal:.2f} x ideal, {batches}")


def compare_stopped(what, mill, *call, **how):
    slowed = {rank: run(mill, *call, stopped=rank, **how) for rank in (0, 2)}
    compare(f"stopped, {what}", run(mill, *call, **how), slowed)


def main(mill):
    os.environ["H5MILL_TEST_BACKEND"] = backend()  # the one that h5mill_stressed paces
    print(f"{CORES} cores, back end {backend()}")
    small = (make_job(mill, "small.h5", 600, (8, 8)), "--batch", 1)
    equal = run(mill, *small, **paced())
    compare("paced", equal, {rank: run(mill, *small, **paced(rank)) for rank in (0, 2)})

    large = ("large.h5", 1000 * min(CORES, 8), (512, 512))
    on_cpu = ("--batch", 4, "--backend", "cpu", "--threads", 2)
    for what, copies in ("reductions", False), ("also a compressed copy", True):
        if CORES < 2 * RANKS:
            job = make_job(mill, "long.h5", 2400, (8, 8), copies)
            compare_stopped(what, mill, job, "--batch", 1, **paced())
        else:
            compare_stopped(what, mill, make_job(mill, *large, copies), *on_cpu)

    if len(sys.argv) > 1:
        programs = Path(sys.argv[1]).resolve(), PROGRAM
        call = (make_job(mill, *large), *on_cpu)
        rounds = [[run(mill, *call, program=it)[0] for it in programs] for _ in range(3)]
        earlier, present = map(statistics.median, zip(*rounds, strict=True))
        print(f"equal ranks on the CPU: {present:.3f} s, and {earlier:.3f} s with {programs[0]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Mill(Path(folder)))
