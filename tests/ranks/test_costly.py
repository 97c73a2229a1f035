"""A costly value that several passes need is computed once, where keeping it is cheaper."""

import h5py
import harness
import numpy as np
import pytest
from harness import memory, plan
from test_held import kept_by

SCALED = "uint8((v - min(v)) / (max(v) - min(v)) * 255)"
WITH_EXTREMES = ["v", "min(v)", "max(v)", SCALED]
SHAPE = (512, 512, 512)


def steps_of(mill, value, datasets, *options, backend="cpu"):
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.create_dataset("x", SHAPE, "float32")[-1, -1, -1] = 1
    job = {
        "inputs": {"x": "in.h5:/x"},
        "let": {"v": value},
        "datasets": {f"/d{i}": text for i, text in enumerate(datasets)},
    }
    return plan(mill, job, *(options or memory("8G")), backend=backend)


def reads(steps):
    return sum(step["bytes_read"] >= 4 * np.prod(SHAPE) for step in steps)


def arrays(steps):
    return [(kept["in"], kept["bytes"] >> 20) for kept in kept_by(steps) if kept["bytes"] > 1 << 20]


@pytest.mark.parametrize(
    "value",
    [
        "median_filter(x, (1, 3, 3))",
        "abs(fft2(x))",
        "fbp(x, arange(512) / 163, 256)",
        "x ** x ** x",
    ],
)
def test_one_pass_keeps_writes_and_reduces_it(mill, value):
    steps = steps_of(mill, value, WITH_EXTREMES)
    assert reads(steps) == 1 and arrays(steps) == [("device", 512)]
    (keeping,) = (step for step in steps if arrays([step]))
    assert keeping["writes"] == ["/d0"] and len(keeping["keeps"]) == 3


@pytest.mark.parametrize(
    ("value", "datasets", "kept"),
    [
        ("x * 2 + 1", WITH_EXTREMES, []),
        ("-log(x)", WITH_EXTREMES, []),
        ("median_filter(x, (1, 7, 7))", ["v", "min(v)", "max(v)"], []),  # one pass has them all
        ("median_filter(x, (1, 7, 7))", ["v - max(v[:4])"], []),  # the first needs little of it
        ("median_filter(x, (1, 7, 7))", ["v[v > 1]"], []),  # a run has a plan for each pass
        ("float64(median_filter(x, (1, 7, 7)))", ["v - mean(v)"], [512]),
        ("median_filter(x, (1, 7, 7))", ["v / max(v)", "sort(-x) / max(sort(-x))"], [512, 512]),
    ],
)
def test_what_is_kept(mill, value, datasets, kept):
    assert [size for _, size in arrays(steps_of(mill, value, datasets))] == kept


@pytest.mark.parametrize(
    ("size", "backend", "kept"), [(3, "cpu", []), (9, "cpu", ["scratch"]), (9, "cuda", [])]
)
def test_the_disk_is_for_what_takes_longer_to_compute(mill, size, backend, kept):
    if backend == "cuda" and not harness.has_cuda():
        pytest.skip("this build has no CUDA")
    value = f"median_filter(x, (1, {size}, {size}))"
    steps = steps_of(mill, value, WITH_EXTREMES, *memory("200M"), backend=backend)
    assert [place for place, _ in arrays(steps)] == kept


@pytest.mark.parametrize(("size", "kept"), [(3, []), (15, [512])])
def test_a_long_job_is_planned_again_only_for_a_large_saving(mill, cuda_build, size, kept):
    long = [" + ".join(f"x[{i}, {k}] * {50 * i + k}" for k in range(50)) for i in range(5)]
    steps = steps_of(
        mill, f"median_filter(x, (1, {size}, {size}))", WITH_EXTREMES + long, backend="cuda"
    )
    assert [size for _, size in arrays(steps)] == kept


@pytest.mark.parametrize(
    ("ranks", "options", "others"),
    [
        (1, ("--host-memory", "10M"), ["v[::-1, 3] - v[:, 0]", "mean(v, axis=0)", "x - max(v)"]),
        (3, ("--host-memory", "8M", "--batch", 5), ["v.T - max(v)"]),
        (2, memory("1M"), ["sum(v[v[:, 0, 0] > 500])"]),
    ],
)
def test_values(mill, ranks, options, others):
    x = np.random.default_rng(3).integers(0, 1000, (24, 64, 64))
    let = {"v": "median_filter(x, (1, 15, 15))"}
    outcome = mill.verify({"x": x}, WITH_EXTREMES + others, *options, let=let, ranks=ranks)
    if ranks == 1:
        assert x.nbytes in [kept["bytes"] for kept in outcome.report["keeps"]]
