"""Accumulators of 4 MiB and more, which the ranks combine, save and finish in parts."""

import numpy as np
import pytest
from compare import assert_same
from harness import Stored, read_all
from operations import bytes_sent, count_messages
from test_shared_files import assert_right, logged_run, ranks_in, shared_blocks
from trial import CHECKPOINT_ALWAYS, build_called, fault

# Whole numbers, so that NumPy's sums are exact too. Their size varies, as do the exponent bins.
RANDOM = np.random.default_rng(7)
SHAPE = (8, 331, 797)
X = RANDOM.integers(-9, 9, SHAPE) * 2.0 ** RANDOM.integers(0, 45, SHAPE)
TOTAL = X.sum(axis=0)


def job_for(mill, cases, x=X):
    """With a filter, a chunk is read whole, and so the reductions go from frame to frame."""
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=(1, *x.shape[1:]), fletcher32=True)})
    return {"inputs": inputs, "datasets": {name: text for name, (text, _) in cases.items()}}


def large_keeps(outcome):
    return [kept for kept in outcome.report["keeps"] if kept["bytes"] >= 4 << 20]


def test_each_way_to_read_the_result(mill):
    labels = np.abs(X).astype("int64") % 600_011
    cases = {
        "total": ("sum(x, axis=0)", TOTAL),
        "flipped": ("argmin(x, axis=0)[::-2]", X.argmin(axis=0)[::-2]),
        "turned": ("sum(-x, axis=0).T", 0 - TOTAL.T),
        "second": ("max(x - sum(x * 2, axis=0), axis=(1, 2))", (X - 2 * TOTAL).max(axis=(1, 2))),
        "counts": (
            "label_sum(int64(x > 0), int64(abs(x)) % 600011, 600011)",
            np.bincount(labels[X > 0], minlength=600_011),
        ),
    }
    outcome = mill.run(job_for(mill, cases), "--batch", 1, ranks=3)
    for name, (_, expected) in cases.items():
        assert_same(outcome.data[name], expected)
    assert len(large_keeps(outcome)) == len(cases)


def test_a_later_round_reads_any_part(mill):
    cases = {"y": ("sum(x, axis=0)[sum(x, axis=0)[::-1, 0] > 0]", TOTAL[TOTAL[::-1, 0] > 0])}
    assert_same(mill.run(job_for(mill, cases), ranks=2).data["y"], cases["y"][1])


def test_the_bits_of_one_rank_where_digits_are_dropped(mill):
    x = X[:4] * 2.0 ** RANDOM.integers(-60, 60, X[:4].shape)
    x[0, 0], x[3, :, 0], x[1, -1] = np.inf, -np.inf, np.nan
    job = job_for(mill, {"y": ("sum(x, axis=0)", None)}, x)
    one, five = (mill.run(job, "--batch", 1, ranks=ranks).data["y"] for ranks in (1, 5))
    assert one.tobytes() == five.tobytes()


def test_snapshots_and_checkpoints_count_each_term_once(mill):
    job = job_for(mill, {"y": ("sum(x, axis=0)", None)})
    env = CHECKPOINT_ALWAYS | {"H5MILL_SNAPSHOT_SECONDS": "0"}
    outcome = mill.run(job, "--batch", 1, "--snapshot", "live.h5", "--no-sync", ranks=3, env=env)
    assert_same(outcome.data["y"], TOTAL)
    assert_same(read_all(mill.folder / "live.h5")["y"], TOTAL)


def test_a_rank_sends_less_than_one_accumulator_and_keeps_a_part(mill):
    x = np.arange(4 << 20, dtype="float32").reshape(4, 1024, 1024)
    job = job_for(mill, {"y": ("sum(x, axis=0)", None)}, x)
    env = count_messages(mill) | {"H5MILL_CHECKPOINT_SECONDS": "1e6"}
    outcome = mill.run(job, "--batch", 1, ranks=4, env=env)
    assert_same(outcome.data["y"], x.sum(axis=0))
    (kept,) = large_keeps(outcome)
    assert kept["host_bytes"] <= 0.3 * kept["bytes"]
    if not (sent := bytes_sent(mill)):
        pytest.skip("this MPI does not count messages")
    assert 0.7 * kept["bytes"] < max(sent) < 0.8 * kept["bytes"]


def test_killed_and_resumed_with_other_ranks_on_a_shared_file_system(mill, monkeypatch):
    monkeypatch.setattr("harness.PROGRAM", build_called("h5mill_faulty"))
    cases = {
        "total": ("sum(x, axis=0)", TOTAL),
        "where": ("argmax(x, axis=0)", X.argmax(axis=0)),
    }
    call = ["run", mill.job_file(job_for(mill, cases)), "-o", "out.h5", "--batch", 1, "--resume"]
    for ranks, sync in (3, 4), (2, 5):
        env = CHECKPOINT_ALWAYS | fault("sync", ranks - 1, sync, "kill")
        outcome, writers = logged_run(mill, *call, ranks=ranks, env=env)
        assert outcome.status != 0 and "again" not in outcome.stderr, str(outcome)
        assert ranks_in(writers, ".array") == set(range(ranks))
        assert not shared_blocks(writers)
    outcome = mill.succeed(*call, ranks=3)
    assert "resuming" in outcome.stderr and "again" not in outcome.stderr, str(outcome)
    assert_right(mill, cases)
