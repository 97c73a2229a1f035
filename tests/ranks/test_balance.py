"""A slow rank ends with fewer tiles, and no result shows which rank ran which."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from harness import Stored, read_all
from trial import FIXED_SHARES, at_pace, build_called, fault, flip, logged_kinds

FRAMES = 600
SLOW = 0.3  # seconds a batch; half of a share takes 30 s, which others beat on any host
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
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=(1, 32, 64), fletcher32=True)})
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
    pace["env"]["H5MILL_SNAPSHOT_SECONDS"] = "0.05"
    batches = run(mill, case, *options, ranks=3, **pace)
    assert batches[slow] < FRAMES / 3 / 2
    if "--shards" in options:
        with h5py.File(mill.folder / "out/out.h5") as file:
            assert len(file["packed"].virtual_sources()) < FRAMES / 10


def test_work_saved_after_a_steal_resumes_on_other_ranks(mill, case):
    """A damaged chunk ends the run within what rank 0 has taken from rank 1. At the last checkpoint
    before that, rank 1 thus has tiles left that come before those of rank 0."""
    with h5py.File(mill.folder / "in.h5") as file:
        place = file["x"].id.get_chunk_info_by_coord((FRAMES * 85 // 100, 0, 0)).byte_offset
    flip(mill.folder / "in.h5", place)
    how = at_pace(0.002, 0.1)
    how["env"]["H5MILL_CHECKPOINT_SECONDS"] = "0.1"  # so about 50 tiles of rank 0 are lost at most
    how["env"]["H5MILL_TEST_BACKEND"] = "cpu"
    on_cpu = ("--backend", "cpu")  # a busy GPU would hold both ranks to one tile an interval
    outcome = mill.launch("run", case[0], "-o", "out/out.h5", *CALL, *on_cpu, ranks=2, **how)
    assert outcome.status == 1 and "checksum" in outcome.stderr, str(outcome)
    flip(mill.folder / "in.h5", place)
    assert 0.15 * FRAMES <= sum(run(mill, case, "--resume", *on_cpu, ranks=3)) < 0.4 * FRAMES


@pytest.mark.parametrize("kind, cause", [("write", "No space left"), ("allocation", "memory")])
def test_a_rank_that_fails_in_stolen_tiles_ends_the_run_with_one_message(mill, case, kind, cause):
    """All of rank 0's threads fail, once it has made more calls than its own share takes."""
    faulty, log = build_called("h5mill_faulty"), mill.folder / "calls.log"
    on_cpu = {"H5MILL_FAULT_BACKEND": "cpu", "H5MILL_TEST_BACKEND": "cpu"}
    options = ("--backend", "cpu", "--overwrite")
    run(mill, case, *options, ranks=3, program=faulty, env=fault(log=log) | on_cpu)
    (mill.folder / "out/out.h5").unlink()

    how = at_pace(0, SLOW, SLOW)
    how["env"] |= fault(kind, at=logged_kinds(log)[kind] + 100, effect="lasting") | on_cpu
    del how["env"]["H5MILL_FIXED_SHARES"]
    script = '[ $OMPI_COMM_WORLD_RANK = 0 ] && shift && exec "$0" "$@"; exec "$@"'
    call = ("run", case[0], "-o", "out/out.h5", *CALL, *options)
    outcome = mill.launch(*call, ranks=3, prefix=["sh", "-c", script, str(faulty)], **how)
    assert outcome.status == 1 and cause in outcome.stderr, str(outcome)
    assert outcome.stderr.count("h5mill: error") == 1, str(outcome)
    assert not (mill.folder / "out/out.h5").exists()
    run(mill, case, *options, "--resume")


def test_fixed_shares_stay_with_a_slow_rank(mill, case):
    how = at_pace(0.001, 0)
    how["env"] |= FIXED_SHARES
    slow, fast = run(mill, case, ranks=2, **how)
    assert min(slow, fast) >= FRAMES / 2


def test_ranks_in_containers_of_their_own_share_the_space_in_the_file(mill, case):
    """Under the number of rank 0's shared memory, rank 1 has no segment and rank 2 another one."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "--ipc", "true"]).returncode:
        pytest.skip("needs the right to make an IPC namespace")
    script = '[ $OMPI_COMM_WORLD_RANK = 2 ] && for i in $(seq 9); do ipcmk -M 16; done; exec "$@"'
    run(mill, case, ranks=3, prefix=["unshare", "--ipc", "sh", "-c", script, "sh"])
