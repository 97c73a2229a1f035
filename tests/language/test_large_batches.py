"""Batches so large that a GPU's threads take packs of points, and fold into private bins."""

import numpy as np
import pytest
import scipy.sparse
from samples import values


@pytest.mark.parametrize("shape, batch", [((11, 256, 520), 8), ((13, 431, 501), 6)])
def test_packs_and_private_bins(mill, shape, batch):
    """The last batch is short. The second shape has unaligned and partial packs."""
    y, x = np.indices(shape[1:])
    arrays = {
        "n": values(shape, "int16", low=-30000, high=30000),
        "norm": values(shape[1:], "float32", low=-1 << 20, high=1 << 20),
        "ring": (np.hypot(y - 100, x - 200) / 1.5).astype("i4") - 3,
    }
    arrays["norm"][5, :3] = np.inf, -np.inf, np.nan
    expressions = """n * 3 + 1; (n * 3)[:, 1:, 3:]; float32(n) * norm; uint8(n) // 2;
        count_nonzero(n > 50, axis=(1, 2)); max(n, axis=2); sum(n); label_sum(n, ring, 250);
        label_sum(where(n > 0, norm, 0), ring, 1000); label_sum(n, n % 7, 7);
        histogram(n, 3000, (-30000, 30000))"""
    mill.verify(arrays, [text.strip() for text in expressions.split(";")], "--batch", batch)


@pytest.mark.parametrize("batch", [8, 6])
def test_sparse_dot_of_computed_frames(mill, batch):
    """A GPU interleaves these frames, unless an operator reads them too."""
    n = values((11, 180_000), "int16")
    rng = np.random.default_rng(3)
    places = rng.integers(0, [[9], [n.shape[1]]], (2, 5000))
    matrix = scipy.sparse.csr_array((values(5000, "float64"), places), (9, n.shape[1]))
    arrays = {"n": n, "data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    frames = {"n + 1": n + 1, "float32(n)": n, "n * 2": n * 2}
    expected = {
        f"sparse_dot({text}, data, indices, indptr)": (matrix @ x.T).T for text, x in frames.items()
    }
    expected["sort(n * 2)[:, ::999]"] = np.sort(n * 2)[:, ::999]
    mill.expect({"inputs": mill.save("in.h5", arrays)}, expected, "--batch", batch)
