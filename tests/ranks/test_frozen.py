"""A frozen rank is named and ends the job, and a rank that is only late does not."""

import os
import signal
import socket
import statistics
import time

import numpy as np
import pytest
from trial import NOTING_PIDS, Trial, at_pace, build_called, fault, logged_calls, wait_until

TIMEOUT = 1
FRAMES = 30


def faulty(*what, **when):
    return {"program": build_called("h5mill_faulty"), "env": fault(*what, **when)}


def site_of_batch_reads(trial):
    log = trial.mill.folder / "calls"
    how = faulty(log=log)
    how["env"]["H5MILL_CHECKPOINT_SECONDS"] = "1e6"
    trial.launch(**how)
    trial.reset()
    return statistics.mode(site for kind, site in logged_calls(log) if kind == "read")


@pytest.mark.parametrize(
    "kind, rank, at, effect, words",
    [
        ("device", 2, 200, "stop", "has not answered"),  # in a pass
        ("index", 0, 1, "stop", "has not answered"),  # holding the lock, while the others wait
        ("read", 1, 8, 1000, "have not returned"),
    ],
)
def test_a_frozen_rank_is_named_and_the_work_is_kept(mill, kind, rank, at, effect, words):
    trial = Trial(mill, FRAMES)
    site = site_of_batch_reads(trial) if kind == "read" else ""
    how = faulty(kind, rank=rank, at=at, effect=effect, site=site)
    outcome = trial.launch("--rank-timeout", TIMEOUT, ranks=3, **how)
    assert outcome.status == 1, str(outcome)
    assert f"h5mill: error: rank {rank} on {socket.gethostname()} is frozen" in outcome.stderr
    assert words in outcome.stderr
    assert "resuming" in trial.resume().stderr


def test_the_others_wait_while_rank_0_writes_the_index(mill):
    trial = Trial(mill, 3)
    how = faulty("index", effect=2 * TIMEOUT)
    trial.assert_right(trial.launch("--rank-timeout", TIMEOUT, ranks=2, **how))


def test_a_job_may_be_suspended(mill):
    trial = Trial(mill, FRAMES)
    trial.prefix = NOTING_PIDS
    launcher = trial.start("--rank-timeout", TIMEOUT, ranks=2, **at_pace(0.005))
    assert wait_until(lambda: any(trial.folder.glob("*.lock")), pause=0.002)
    ranks = [int((mill.folder / f"pid{rank}").read_text()) for rank in range(2)]
    for number, pause in (signal.SIGSTOP, 1.5 * TIMEOUT), (signal.SIGCONT, 0):
        for process in ranks:
            os.kill(process, number)
        time.sleep(pause)
    trial.assert_right(mill.finish(launcher))


def test_ranks_may_wait_for_frames(mill):
    mill.save("run_1.h5", {"x": np.ones((4, 8))})
    inputs = {"x": {"file": "run_*.h5", "dataset": "/x", "frames": 8}}
    job = mill.job_file({"inputs": inputs, "datasets": {"y": "sum(x, axis=0)"}})
    options = ("--batch", 1, "--follow", 2 * TIMEOUT, "--rank-timeout", TIMEOUT)
    outcome = mill.launch("run", job, "-o", "out.h5", *options, ranks=2)
    assert outcome.status == 75, str(outcome)
