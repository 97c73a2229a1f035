"""A job for the tests that interrupt runs, and what must hold of its folder afterwards."""

import contextlib
import os
import shutil
import time
from collections import Counter

import h5py
import harness
import numpy as np
import pytest
from compare import difference
from harness import Stored, read_all
from samples import BITSHUFFLE_LZ4, DEFLATE, counts, values

FIXED_SHARES = {"H5MILL_FIXED_SHARES": "1"}
CHECKPOINT_ALWAYS = {"H5MILL_CHECKPOINT_SECONDS": "0"}
EXHAUSTIVE = os.environ.get("H5MILL_EXHAUSTIVE") == "1"
SEED = int(os.environ.get("H5MILL_SEED", "1"))
# A prefix for each rank, which writes its process's number to the file pidRANK.
NOTING_PIDS = ["sh", "-c", 'echo $$ > "pid$OMPI_COMM_WORLD_RANK" && exec "$@"', "sh"]


def build_called(name):
    """A test build of the program, which CMake puts beside it."""
    path = harness.PROGRAM.with_name(name)
    if not path.is_file():
        pytest.skip(f"{path} has not been built")
    return path


def wait_until(condition, seconds=harness.TIMEOUT, pause=0.05):
    """The condition's first true value, or None once the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
    return value


def fault(kind="", rank=0, at=1, effect="once", site="", log=""):
    """The environment for h5mill_faulty, as support/faults.h describes it."""
    settings = {"KIND": kind, "RANK": rank, "AT": at, "EFFECT": effect, "SITE": site, "LOG": log}
    settings["BACKEND"] = harness.backend()
    # A fault is placed by counting a rank's calls, which must be the same from run to run.
    return FIXED_SHARES | {f"H5MILL_FAULT_{name}": str(value) for name, value in settings.items()}


def at_pace(*seconds):
    """How to start ranks whose devices take these times for each batch."""
    env = {"H5MILL_STRESS_PACE": ",".join(map(str, seconds))}
    return {"program": build_called("h5mill_stressed"), "env": env}


def bytes_on_disk(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def logged_calls(log):
    """The kind and site of each call in a log that `fault` has asked for."""
    return [tuple(line.split()) for line in log.read_text().splitlines()]


def logged_kinds(log):
    """How many calls of each kind it holds."""
    return Counter(kind for kind, _ in logged_calls(log))


class Trial:
    """Plain and compressed datasets, reductions, a second pass and a shape that the data decides.

    Every sum is exact, so NumPy's bits are the only right ones, and a batch that is lost or counted
    twice changes them."""

    def __init__(self, mill, frames, folder=None):
        self.mill = mill
        self.folder = folder or mill.folder / "out"
        self.folder.mkdir()
        self.output = self.folder / "out.h5"
        x, y = counts((frames, 16, 32)), values((frames, 16, 32), "float64")
        keep = np.arange(frames) % 3 != 1
        arrays = {
            "x": Stored(x, chunks=(1, 16, 32), **BITSHUFFLE_LZ4),
            "y": Stored(y, chunks=(1, 16, 32), **DEFLATE),
            "keep": keep,
        }
        datasets = {
            "compressed": {"expr": "x * 3", "compression": "deflate:1", "chunks": [1, 16, 32]},
            "rows": "sum(x, axis=(1, 2))",
            "total": "sum(y, axis=0)",
            "rest": "sum(y, axis=0) - y",
            "selected": "x[keep]",
        }
        self.expected = {
            "compressed": x * 3,
            "rows": x.sum(axis=(1, 2)),
            "total": y.sum(axis=0),
            "rest": y.sum(axis=0) - y,
            "selected": x[keep],
        }
        self.job = mill.job_file({"inputs": mill.save("in.h5", arrays), "datasets": datasets})
        self.name = "out/out.h5"
        self.prefix = ()
        self.older = None

    def reset(self, older=False):
        """Empties the output's folder, but for an older output if that is wanted."""
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        if older:
            self.mill.save(self.output, {"older": np.arange(3)})
        self.older = self.output.read_bytes() if older else None

    def start(self, *options, program=None, ranks=1, env=None):
        arguments = ["run", self.job, "-o", self.name, "--batch", 1, "--threads", 2, *options]
        if self.older:
            arguments.append("--overwrite")
        how = {"ranks": ranks, "prefix": self.prefix, "program": program}
        return self.mill.start(*arguments, env=CHECKPOINT_ALWAYS | (env or {}), **how)

    def launch(self, *options, **how):
        return self.mill.finish(self.start(*options, **how))

    def bytes_on_disk(self):
        """Of all that a run keeps in the output's folder."""
        return bytes_on_disk(self.folder)

    def is_untouched(self):
        """Whether the output's name stands for what it did before the first run."""
        return (self.output.read_bytes() if self.output.exists() else None) == self.older

    def assert_right(self, outcome):
        assert not self.is_untouched(), f"there is no new output: {outcome}"
        data = read_all(self.output)
        assert data.keys() == self.expected.keys(), f"the output holds {list(data)}: {outcome}"
        for name, expected in self.expected.items():
            why = difference(data[name], expected)
            assert why is None, f"/{name} is wrong, {why}: {outcome}"

    def assert_whole_or_absent(self, outcome):
        if not self.is_untouched():
            self.assert_right(outcome)

    def leftovers(self):
        """What the folder holds beside the output and the shards that the output names."""
        named = {self.output.name}
        with h5py.File(self.output) as file:
            for dataset in file.values():
                if dataset.is_virtual:
                    named |= {
                        os.path.basename(part.file_name) for part in dataset.virtual_sources()
                    }
        return sorted(set(os.listdir(self.folder)) - named)

    def resume(self, *options, **how):
        """Must finish the job, and clear away all that the earlier runs have left."""
        outcome = self.launch("--resume", *options, **how)
        assert outcome.status == 0, f"the resume fails: {outcome}"
        self.assert_right(outcome)
        assert not self.leftovers(), f"the resume leaves {self.leftovers()}: {outcome}"
        return outcome


SHORT_BATCHES = ("--batch", 100000)


def flip(path, place):
    """Changes one byte, and not the file's time."""
    status = path.stat()
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, place)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 0x55]), place)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def await_file(process, path):
    deadline = time.monotonic() + harness.TIMEOUT
    while not (path.exists() and path.stat().st_size):
        assert process.poll() is None and time.monotonic() < deadline, f"no {path}"
        time.sleep(0.005)


@contextlib.contextmanager
def running(mill, *arguments, **how):
    process = mill.start(*arguments, *SHORT_BATCHES, **how)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
            mill.finish(process)
