"""Batches as DLPack tensors."""

import gc
import os

import numpy as np
import pytest
from built_package import h5mill
from harness import Stored
from samples import BITSHUFFLE_LZ4

X = np.random.default_rng(2).integers(0, 900, (103, 96, 96)).astype("u2")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def module(device):
    return np if device == "cpu" else pytest.importorskip("cupy")


def opened(mill, rows_a_chunk=1):
    mill.save("in.h5", {"x": Stored(X, chunks=(rows_a_chunk, 96, 96), **BITSHUFFLE_LZ4)})
    return h5mill.open(mill.folder / "in.h5", "x")


def on_host(tensor):
    return tensor if isinstance(tensor, np.ndarray) else tensor.get()


@pytest.mark.parametrize("shuffle", [None, 7])
@pytest.mark.parametrize("rows_a_chunk", [1, 4])
def test_the_parts_have_every_row_once(mill, device, module, shuffle, rows_a_chunk):
    y, parts = opened(mill, rows_a_chunk) * np.float32(2), []
    for part in range(3):
        batches = y.batches(8, device=device, shuffle=shuffle, part=(part, 3))
        assert len(batches) == 5
        parts.append([])
        for batch in batches:
            tensor = module.from_dlpack(batch)
            assert batch.device.startswith(device) and len(batch) == len(batch.index) <= 8
            np.testing.assert_array_equal(
                on_host(tensor), X[batch.index] * np.float32(2), strict=True
            )
            parts[-1] += list(batch.index)
    assert sorted(map(len, parts)) == [34, 34, 35]
    order = sum(parts, [])
    assert sorted(order) == list(range(103))
    assert (order == sorted(order)) == (shuffle is None)
    chunks = np.array(order) // rows_a_chunk
    assert np.count_nonzero(np.diff(chunks)) == chunks.max(), "each chunk's rows stay together"


def test_seeds_and_whole_batches(mill):
    x = opened(mill)

    def order(**how):
        return [list(batch.index) for batch in x.batches(17, **how)]

    assert order(shuffle=0) == order(shuffle=0) != order(shuffle=1)
    for part in range(3):
        assert list(map(len, order(part=(part, 3), drop_last=True))) == [17, 17]
    assert order(part=(0, 200)) == order(part=(0, 200), shuffle=1) == []


def test_a_chunk_of_several_batches_is_dealt_anew(mill):
    x = opened(mill, 16)
    members = [{frozenset(batch.index) for batch in x.batches(8, shuffle=seed)} for seed in (0, 1)]
    assert not members[0] & members[1]
    assert sorted(row for batch in members[0] for row in batch) == list(range(103))


def test_an_interrupted_epoch_does_not_go_on_without_a_batch(mill, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    batches = opened(mill).batches(8)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(h5mill.Batch, "__init__", interrupt)
        next(batches)
    with pytest.raises(h5mill.Error, match="interrupted"):
        next(batches)


def test_no_copy_is_made(mill, device, module):
    batch = next(opened(mill).batches(8, device=device))
    module.from_dlpack(batch)[0, 0, 0] = 12345
    assert module.from_dlpack(batch)[0, 0, 0] == 12345


def test_batches_may_be_kept_and_loops_left(mill, device, module):
    x = opened(mill)
    kept = [module.from_dlpack(batch) for batch in x.batches(3, device=device)]
    for batch in x.batches(5, device=device):
        first = module.from_dlpack(batch)
        break
    del batch
    gc.collect()
    assert sum(len(batch) for batch in (x + 1).batches(5, device=device)) == 103
    np.testing.assert_array_equal(np.concatenate([on_host(it) for it in kept]), X)
    np.testing.assert_array_equal(on_host(first), X[:5])


def test_a_buffer_waits_for_the_consumers_kernels(mill, gpu):
    """They run long after the batch is dropped, on streams that are gone by then."""
    cupy = pytest.importorskip("cupy")
    source = 'extern "C" __global__ void wait() { for (long t = clock64(); clock64() < t + 2e7;); }'
    wait, seen = cupy.RawKernel(source, "wait"), cupy.zeros(X.shape, X.dtype)
    cupy.cuda.Device().synchronize()
    for batch in opened(mill).batches(3, device="cuda"):
        with cupy.cuda.Stream(non_blocking=True):
            wait((1,), (1,), ())
            seen[batch.index[0] : batch.index[-1] + 1] = cupy.from_dlpack(batch)
    cupy.cuda.Device().synchronize()
    np.testing.assert_array_equal(seen.get(), X)


def test_an_input_that_changes_meanwhile_fails_the_epoch(mill):
    with pytest.raises(h5mill.Error, match="in.h5"):
        for _ in opened(mill).batches(50):
            os.utime(mill.folder / "in.h5", (1, 1))


@pytest.mark.parametrize(
    "size, how", [(0, {}), (4, {"part": (3, 3)}), (4, {"shuffle": True}), (4, {"device": "tpu"})]
)
def test_refusals(mill, size, how):
    with pytest.raises(h5mill.UsageError):
        opened(mill).batches(size, **how)
