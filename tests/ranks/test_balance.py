"""A slow rank ends with fewer tiles, and no result shows which rank ran which."""

import contextlib
import json
import os
import signal

import h5py
import numpy as np
import pytest
from harness import Stored, read_all
from trial import NOTING_PIDS, at_pace, bytes_on_disk, wait_until

FRAMES, FRAME_BYTES = 600, 4096
SLOW = 0.05  # seconds a batch; half of a share takes 5 s, which others beat on any host
CALL = ("--batch", 1, "--threads", 1, "--buffers", 2, "--streams", 1, "--no-sync")


@pytest.fixture
def case(mill):
    """A job, and its results. A tile that is lost or run twice changes the sum."""
    x = np.random.default_rng(1).integers(0, 1 << 16, (FRAMES, 32, 64), dtype="u2")
    datasets = {
        "packed": {"expr": "x ^ 5", "compression": "bitshuffle-lz4", "chunks": [1, 32, 64]},
        "corner": "x[:, :2, :3]",
        "rows": "max(x, axis=(1, 2))",
        "total": "sum(x, axis=0)",
    }
    expected = {
        "packed": x ^ 5,
        "corner": x[:, :2, :3],
        "rows": x.max(axis=(1, 2)),
        "total": x.sum(axis=0),
    }
    (mill.folder / "out").mkdir()
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=(1, 32, 64))})
    return mill.job_file({"inputs": inputs, "datasets": datasets}), expected


def run(mill, case, *options, **how):
    """The batches of each rank."""
    job, expected = case
    mill.succeed("run", job, "-o", "out/out.h5", "--report", "report.json", *CALL, *options, **how)
    np.testing.assert_equal(read_all(mill.folder / "out/out.h5"), expected)
    report = json.loads((mill.folder / "report.json").read_text())
    return [rank["batches"] for rank in report["ranks"]]


@pytest.mark.parametrize(
    "slow, options", [(0, ()), (2, ("--shards",)), (0, ("--snapshot", "live.h5"))]
)
def test_others_take_the_tiles_of_a_slow_rank(mill, case, slow, options):
    pace = at_pace(*(SLOW if rank == slow else 0 for rank in range(3)))
    batches = run(mill, case, *options, ranks=3, **pace)
    assert batches[slow] < FRAMES / 3 / 2
    if "--shards" in options:
        with h5py.File(mill.folder / "out/out.h5") as file:
            assert len(file["packed"].virtual_sources()) < FRAMES / 10


def test_a_kill_after_steals_resumes_on_other_ranks(mill, case):
    """Once most is written, the fast ranks have left their own shares."""
    how = at_pace(0.002, SLOW, 0.002)
    how["env"]["H5MILL_CHECKPOINT_SECONDS"] = "0.02"
    call = ("run", case[0], "-o", "out/out.h5", *CALL)
    launcher = mill.start(*call, ranks=3, prefix=NOTING_PIDS, **how)

    def is_far():
        return bytes_on_disk(mill.folder / "out") > 0.85 * FRAMES * FRAME_BYTES

    wait_until(lambda: is_far() or launcher.poll() is not None, pause=0.002)
    with contextlib.suppress(ProcessLookupError):
        os.kill(int((mill.folder / "pid0").read_text()), signal.SIGKILL)
    mill.finish(launcher)
    batches = run(mill, case, "--resume", ranks=2, **at_pace(SLOW, 0))
    assert sum(batches) < FRAMES
