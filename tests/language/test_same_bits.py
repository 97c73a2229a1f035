"""Values do not depend on how the work is cut, and exact operations not on the back end."""

import math

import numpy as np
import pytest
from compare import assert_same, assert_same_bits
from harness import Stored, memory, thin
from samples import BITSHUFFLE_LZ4, DEFLATE, counts, rough, values

SHAPE = (61, 40, 53)
ON_EVERY_BACK_END = [
    "sum(x)",
    "sum(x, axis=0)",
    "sum(x, axis=1)",
    "sum(x, axis=(1, 2))",
    "sum(x[:, :, :5], axis=2)",
    "mean(y, axis=(0, 2))",
    "var(x, axis=0)",
    "std(y)",
    "nansum(where(n > 2, x, nan), axis=0)",
    "(x - mean(x, axis=0)) / std(x, axis=0)",
    "x * y + x / sqrt(abs(y))",
    "n * n // 3 - n",
    "median(x, axis=0)",
    "group_mean(x, month, 4)",
    "label_sum(x, rings, 6)",
    "tensordot(x, y[0], 2)",
    "sum(x[sum(n, axis=(1, 2)) % 2 == 0], axis=0)",
]
ON_ONE_BACK_END = [
    "sum(log1p(abs(x)) * sin(y), axis=0)",
    "tanh(y)",
    "sum(x * 1e-312, axis=0)",
    "sum(where(x > 3 * abs(y), inf, where(x < -3 * abs(y), -inf, x))[:3], axis=0)",
    "uniform_filter(x, (5, 3, 1))",
    "gaussian_filter(y, (1.5, 0, 1))",
]


def job_of(mill, expressions):
    arrays = {
        "x": Stored(rough(SHAPE), chunks=(2, 40, 53), **BITSHUFFLE_LZ4),
        "y": rough(SHAPE, "float32", 1),
        "n": Stored(counts(SHAPE), chunks=(3, 16, 53), **DEFLATE),
        "month": np.arange(61) % 4,
        "rings": values(SHAPE[1:], "int32", low=-1, high=7),
    }
    datasets = {f"d{i}": text for i, text in enumerate(expressions)}
    return {"inputs": mill.save("in.h5", arrays), "datasets": datasets}


def test_however_the_work_is_cut(mill):
    job = job_of(mill, ON_EVERY_BACK_END + ON_ONE_BACK_END)
    first = mill.run(job).data
    for ranks, options in thin(
        [
            (3, ["--batch", 7, "--buffers", 2, "--streams", 3]),
            (1, ["--batch", 1, "--buffers", 1, "--streams", 1, "--threads", 1]),
            (2, ["--threads", 5, *memory("4M")]),
            (5, ["--batch", 4]),
            (1, memory("1M")),
        ],
        step=2,
    ):
        assert_same_bits(first, mill.run(job, *options, ranks=ranks).data, job["datasets"])


def test_with_and_without_avx2(mill):
    if "AVX2 loops" not in mill.succeed("--version").stdout:
        pytest.skip("needs a processor with AVX2")
    assert "portable loops" in mill.succeed("--version", env={"H5MILL_PORTABLE": "1"}).stdout
    job = job_of(mill, ON_EVERY_BACK_END + ON_ONE_BACK_END)
    usual = mill.run(job, "--backend", "cpu").data
    portable = mill.run(job, "--backend", "cpu", env={"H5MILL_PORTABLE": "1"}).data
    assert_same_bits(usual, portable, job["datasets"])


def test_float32_sums_take_the_same_digits_as_float64_ones(mill):
    """The AVX2 loops have a path of their own for float32, with one, two or three digits."""
    rng = np.random.default_rng(8)
    rows, columns = 37, 1103
    # Each column has its own largest exponent and its own range, down into the subnormal numbers.
    ranges = np.repeat(rng.choice([1, 4, 30, 70, 200], columns // 8 + 1), 8)[:columns]
    exponents = rng.integers(-140, 126, columns) - rng.integers(0, ranges, (rows, columns))
    x = np.float32(rng.uniform(-2, 2, (rows, columns)) * 2.0**exponents)
    x[rng.random(x.shape) < 0.1] = x[:, 40:48] = 0
    x[-2:, ::2] = -x[:2, ::2]
    x[5, 7], x[20, 100], x[[3, 30], 501], x[9, -1] = np.nan, np.inf, [np.inf, -np.inf], -np.inf
    texts = [
        f"{function}(x{part}, axis={axis}, dtype=float64)"
        for function in ("sum", "var")
        for part, axis in [("", 0), ("", 1), ("[:, 101:500]", None)]
    ]
    job = {"datasets": {f"d{i}": text for i, text in enumerate(texts)}}
    wide = mill.run(job | {"inputs": mill.save("wide.h5", {"x": np.float64(x)})}).data
    job["inputs"] = mill.save("in.h5", {"x": x})
    for options in [(), ("--batch", 5)]:
        assert_same_bits(wide, mill.run(job, *options).data, job["datasets"])
    finite = np.isfinite(x).all(axis=0) & (ranges <= 30)
    assert_same(wide["d0"][finite], [math.fsum(column) for column in np.float64(x).T[finite]])


def test_on_the_cpu_and_the_gpu(mill, gpu):
    job = job_of(mill, ON_EVERY_BACK_END)
    on_cpu = mill.run(job, "--backend", "cpu").data
    assert_same_bits(on_cpu, mill.run(job, "--backend", "cuda", ranks=2).data, job["datasets"])


def test_sums_are_rounded_once(mill):
    # Magnitudes within 2**19 of each other keep all their 53 bits among the 72.
    rng = np.random.default_rng(5)
    x = rng.uniform(1, 2, (3000, 20)) * 2.0 ** rng.integers(0, 18, (3000, 20))
    x *= rng.choice([-1, 1], x.shape)
    cancelling = np.array([2.0**60, 1, -(2.0**60), 0.5] * 10)
    job = {
        "inputs": mill.save("in.h5", {"x": x, "cancelling": cancelling}),
        "datasets": {
            "all": "sum(x)",
            "columns": "sum(x, axis=0)",
            "rows": "sum(x, axis=1)",
            "reversed": "sum(x[::-1], axis=0)",
            "rest": "sum(cancelling)",
        },
    }
    data = mill.run(job, "--batch", 700, ranks=2).data
    assert_same(data["all"], math.fsum(x.ravel()))
    assert_same(data["columns"], [math.fsum(column) for column in x.T])
    assert_same(data["rows"], [math.fsum(row) for row in x])
    assert_same(data["reversed"], data["columns"])
    assert_same(data["rest"], 15.0)


def test_long_sums_of_narrow_integers_do_not_overflow_on_the_way(mill):
    rows = 140_000  # one thread's quarter of them is more than an int32 can gather
    x = np.broadcast_to(np.uint16(65535), (rows, 32))
    sums = ["sum(x, axis=0)", "sum(int16(x ^ 32767), axis=0)", "sum(x, axis=0, dtype=uint32)"]
    mill.verify({"x": x}, sums, "--batch", rows, "--threads", 1)
