"""A job for the tests of snapshots, and what it gives on its first frames."""

import numpy as np
from compare import difference, strictness
from harness import Stored
from reference import Names

RANDOM = np.random.default_rng(17)
# There are as many frames as rows, so the mask's length says nothing.
X = RANDOM.poisson(RANDOM.uniform(0.5, 3, (24, 1, 1)), (24, 24, 20)).astype("u2")
X[:7] = np.minimum(X[:7], 3)
MASK, FLUX = RANDOM.random((24, 20)) < 0.9, 2.0 ** RANDOM.integers(-3, 3, 24)
LET = {"lit": "sum((x > 3) & mask, axis=(1, 2))", "hits": "lit > 20"}
SO_FAR = [
    "lit",
    "hits",
    "sum(hits)",
    "mean(hits)",
    "flatnonzero(hits)",
    "cumsum(lit) / flux",
    "mean(x, axis=0)",
    "where(mask, max(x, axis=0), 0)",
    "argmax(x, axis=0)",
    "sum(x / flux[:, None, None], axis=0)",
    "std(x * 0.25, axis=0)",
    "sum(x) / sum(flux)",
    "sum(x[:10], axis=0)",
    "sum(x, axis=2).T",
    "histogram(x, 30, (0, 30))",
    "sum(where(lit[:, None, None] > 20, x, 0), axis=0)",
    "len(x)",
]
LATER = ["sum(x > mean(x), axis=0)", "sum(x[hits], axis=0)", "sum(x[::-1][:12], axis=0)"]


def job_of(mill, texts):
    arrays = {"x": Stored(X, chunks=(1, 24, 20), fletcher32=True), "mask": MASK, "flux": FLUX}
    datasets = {f"/d{i}": text for i, text in enumerate(texts)}
    return mill.job_file({"inputs": mill.save("in.h5", arrays), "let": LET, "datasets": datasets})


def assert_first_frames(results, texts, done):
    """Whatever a snapshot has is NumPy's answer for that many frames."""
    names = Names({"x": X[:done], "mask": MASK, "flux": FLUX[:done]}, LET)
    for path, values in results.items():
        text = texts[int(path.lstrip("/d"))]
        why = difference(values, names.evaluate(text), *strictness(text))
        assert why is None, f"{text} on {done} frames: {why}"
