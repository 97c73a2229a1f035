"""A frozen rank is named and ends the job, and a rank that is only late does not."""

import os
import signal
import socket
import time

import numpy as np
import pytest
from harness import backend, read_all
from trial import NOTING_PIDS, Trial, build_called, fault, wait_until

TIMEOUT = 4 if backend() == "cuda" else 1  # the tests of a GPU load its host heavily
FRAMES = 30
ON_CPU = ("--backend", "cpu")  # a GPU that others use may keep a batch waiting for seconds
WATCHED = ("--rank-timeout", TIMEOUT, *ON_CPU)


def faulty(*what, **when):
    env = fault(*what, **when) | {"H5MILL_FAULT_BACKEND": "cpu"}
    return {"program": build_called("h5mill_faulty"), "env": env}


@pytest.mark.parametrize(
    "kind, rank, at, effect, words",
    [
        ("device", 2, 200, "stop", "has not answered"),  # in a pass
        ("index", 0, 1, "stop", "has not answered"),  # holding the lock, while the others wait
        ("write", 1, 8, 1000, "have not returned"),  # rank 1 writes only in passes
    ],
)
def test_a_frozen_rank_is_named_and_the_work_is_kept(mill, kind, rank, at, effect, words):
    trial = Trial(mill, FRAMES)
    how = faulty(kind, rank=rank, at=at, effect=effect)
    outcome = trial.launch(*WATCHED, ranks=3, **how)
    assert outcome.status == 1, str(outcome)
    assert f"h5mill: error: rank {rank} on {socket.gethostname()} is frozen" in outcome.stderr
    assert words in outcome.stderr
    resumed = trial.resume(*ON_CPU).stderr
    # mpirun wakes a stopped rank before it ends it, which may be time enough to write the index.
    assert "resuming" in resumed or (kind == "index" and "complete already" in resumed)


@pytest.mark.parametrize("kind", ["stat", "read"])
def test_a_rank_that_hangs_in_opening_an_input_is_named(mill, kind):
    how = faulty(kind, rank=1, effect=1000)
    outcome = Trial(mill, 3).launch(*WATCHED, ranks=2, **how)
    assert outcome.status == 1, str(outcome)
    assert f"h5mill: error: rank 1 on {socket.gethostname()} is frozen" in outcome.stderr


def test_the_others_wait_while_rank_0_writes_the_index(mill):
    trial = Trial(mill, 3)
    how = faulty("index", effect=2 * TIMEOUT)
    trial.assert_right(trial.launch(*WATCHED, ranks=2, **how))


def test_ranks_may_wait_for_frames_and_be_suspended(mill):
    x = np.arange(64).reshape(8, 8)
    mill.save("run_1.h5", {"x": x[:4]})
    inputs = {"x": {"file": "run_*.h5", "dataset": "/x", "frames": 8}}
    job = mill.job_file({"inputs": inputs, "datasets": {"y": "sum(x, axis=0)"}})
    call = ("run", job, "-o", "out.h5", "--batch", 1, "--follow", 600, *WATCHED)
    launcher = mill.start(*call, ranks=2, prefix=NOTING_PIDS)
    assert wait_until(lambda: any(mill.folder.glob(".*.lock")))
    ranks = [int((mill.folder / f"pid{rank}").read_text()) for rank in range(2)]
    for number in signal.SIGSTOP, signal.SIGCONT:
        time.sleep(1.5 * TIMEOUT)
        for process in ranks:
            os.kill(process, number)
    mill.save("run_2.h5", {"x": x[4:]})
    outcome = mill.finish(launcher)
    assert outcome.status == 0, str(outcome)
    assert np.array_equal(read_all(mill.folder / "out.h5")["y"], x.sum(axis=0))
