"""The random expressions of tests/language, evaluated by Python on lazy arrays, give the bits that
the command gives. The same variables choose them."""

import os
import warnings

import numpy as np
import pytest
from built_package import h5mill
from random_jobs import Generator, random_setting
from reference import TYPES

PER_JOB = 25
CASES = int(os.environ.get("H5MILL_RANDOM_CASES", 300))
SEED = os.environ.get("H5MILL_RANDOM_SEED", "1")


class Type:
    """A name that both casts and is a dtype, as in the language."""

    def __init__(self, name):
        self.dtype = np.dtype(name)

    def __call__(self, x):
        return getattr(h5mill, self.dtype.name)(x)


@pytest.mark.parametrize("job", range(-(-CASES // PER_JOB)))
def test_random_expressions(mill, job):
    arrays, _, _ = random_setting(f"{SEED}/{job}")
    texts = [Generator(f"{SEED}/{job}/{case}", arrays).expression() for case in range(PER_JOB)]
    datasets = {f"/d{i}": text for i, text in enumerate(texts)}
    backend = os.environ["H5MILL_TEST_BACKEND"]
    expected = mill.run(
        {"inputs": mill.save("in.h5", arrays), "datasets": datasets}, "--backend", backend
    ).data

    names = {name: getattr(h5mill, name) for name in dir(h5mill)} | {"nan": np.nan, "inf": np.inf}
    names |= {name: Type(name) for name in TYPES}
    names |= {name: h5mill.open(mill.folder / "in.h5", name) for name in arrays}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", h5mill.Warning)
        results = h5mill.compute(*(eval(text, names) for text in texts), backend=backend)
    for i, (text, got) in enumerate(zip(texts, results, strict=True)):
        wanted = expected[f"d{i}"]
        assert (got.dtype, got.shape, got.tobytes()) == (
            wanted.dtype,
            wanted.shape,
            wanted.tobytes(),
        ), text
