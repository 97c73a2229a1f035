"""The ring under a back end that delays every stream operation at random and poisons freed slots
(support/stressed_backend.c). It must be right at every depth, and wrong without each event wait."""

import harness
import hdf5plugin
import numpy as np
import pytest
from harness import Stored

FRAMES = 61
EXPRESSIONS = {
    "scaled": ("x * 3 + y", lambda x, y: x * 3 + y),
    "steps": ("y[1:] - y[:-1]", lambda x, y: y[1:] - y[:-1]),
    "totals": ("sum(x, axis=(1, 2))", lambda x, y: x.sum(axis=(1, 2))),
    "peak": ("max(x + y, axis=0)", lambda x, y: (x + y).max(axis=0)),
    "latest": ("argmax(x + y, axis=0)", lambda x, y: (x + y).argmax(axis=0)),
    "sum": ("sum(x + y, axis=0)", lambda x, y: (x + y).sum(axis=0)),
}
# How a run may fail without the wait for each event, if it does not just give wrong values.
SYMPTOMS = {
    "uploaded": [],
    "computed": ["two streams fold into one buffer at once"],
    "downloaded": [],
}


@pytest.fixture
def stress(mill, monkeypatch):
    """Runs the job, and returns whether every value is right. Where a wait is dropped, the run may
    also fail with that fault's own symptom, but in no other way."""
    monkeypatch.setattr(harness, "PROGRAM", harness.PROGRAM.with_name("h5mill_stressed"))
    rng = np.random.default_rng(5)
    x = rng.poisson(3, (FRAMES, 96, 128)).astype("u2")
    # Whole numbers that keep growing: their sums are exact, and each batch moves the maximum.
    y = np.rint(rng.random(x.shape) * 1.5 ** np.arange(FRAMES)[:, None, None])
    compressed = Stored(x, chunks=(1, 96, 128), **hdf5plugin.Bitshuffle(cname="lz4"))
    inputs = mill.save("in.h5", {"x": compressed, "y": y, "plain": x})
    datasets = {name: text for name, (text, _) in EXPRESSIONS.items()}

    def run(seed, buffers, streams, batch, ranks=1, drop="", x_from="x"):
        job = {"inputs": {"x": inputs[x_from], "y": inputs["y"]}, "datasets": datasets}
        env = {
            "H5MILL_STRESS_SEED": str(seed),
            "H5MILL_STRESS_DROP": drop,
            "H5MILL_CPU_DEVICES": "2",
        }
        depth = ("--buffers", buffers, "--streams", streams, "--batch", batch, "--threads", 3)
        outcome = mill.attempt(job, *depth, ranks=ranks, env=env)
        symptoms = SYMPTOMS.get(drop, ())
        assert outcome.status == 0 or any(text in outcome.stderr for text in symptoms), str(outcome)
        return outcome.status == 0 and all(
            np.array_equal(outcome.data[name], compute(x, y))
            for name, (_, compute) in EXPRESSIONS.items()
        )

    return run


@pytest.mark.parametrize(
    ("buffers", "streams", "batch", "ranks"),
    [
        (1, 1, 4, 1),
        (1, 3, 7, 2),
        (2, 1, 3, 1),
        (2, 2, 1, 1),
        (3, 2, 2, 3),
        (4, 3, 1, 1),
        (9, 8, 1, 2),
    ],
)
def test_right_at_every_depth(stress, buffers, streams, batch, ranks):
    assert stress(buffers + streams, buffers, streams, batch, ranks)


@pytest.mark.skipif(harness.QUICK, reason="sanitizers would report the race that this provokes")
@pytest.mark.parametrize("event", SYMPTOMS)
def test_wrong_without_the_wait_for(stress, event):
    def is_right(seed, drop):
        # The decoder trusts its tables of blocks, so it would crash on a poisoned slot.
        return stress(seed, 4, 4, 1, drop=drop, x_from="plain")

    seed = next((seed for seed in range(10) if not is_right(seed, event)), None)
    assert seed is not None, "every run was right without the wait"
    assert is_right(seed, ""), "the same run must be right with the wait"


def test_large_loads_stay_in_their_slots_until_they_are_computed(mill, monkeypatch):
    """The CPU back end reads those in place."""
    monkeypatch.setattr(harness, "PROGRAM", harness.PROGRAM.with_name("h5mill_stressed"))
    x = np.random.default_rng(5).integers(0, 256, (6, 2048, 2048), "uint8")
    options = ("--batch", 1, "--buffers", 2, "--streams", 2)
    mill.verify({"x": x}, ["sum(x // 3, axis=(1, 2))", "max(x, axis=0)"], *options)
