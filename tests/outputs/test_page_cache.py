"""Files large enough for huge pages: reading them from the disk, and writing them to tmpfs."""

import os
import tempfile

import h5py
import numpy as np
import pytest
from harness import Stored
from samples import BITSHUFFLE_LZ4, values


def test_reading_what_is_not_cached(mill):
    x = values((23, 501, 503), "int16", low=-30000, high=30000)
    arrays = {"x": x, "y": Stored(x, chunks=(1, 501, 503), **BITSHUFFLE_LZ4)}
    inputs = mill.save("in.h5", arrays)
    with open(mill.folder / "in.h5") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    expected = {f"sum({name}, axis=0)": x.sum(axis=0) for name in arrays}
    mill.expect({"inputs": inputs}, expected)


@pytest.mark.parametrize(
    "ranks, options", [(1, []), (2, []), (1, ["--compression", "bitshuffle-lz4"])]
)
def test_transposing_to_tmpfs(mill, ranks, options):
    """Each batch writes a part of every huge page, and both ranks write into all of them."""
    if not os.access("/dev/shm", os.W_OK) or os.statvfs("/dev/shm").f_bavail < 1 << 19:
        pytest.skip("needs 2 GiB of tmpfs")
    x = values((43, 90, 2203), "int8")
    source = mill.save("in.h5", {"x": x})["x"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        words = ["float64(x).transpose(1, 0, 2)", f"x={source}", "-o", f"{folder}/out.h5:/y"]
        mill.succeed("eval", *words, "--batch", 8, *options, ranks=ranks)
        with h5py.File(f"{folder}/out.h5") as file:
            assert np.array_equal(file["y"], x.transpose(1, 0, 2))
        assert os.path.getsize(f"{folder}/out.h5") < 8 * x.size + (1 << 20)
