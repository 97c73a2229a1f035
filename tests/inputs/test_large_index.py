"""Inputs with too many chunks to keep their index, whose reads look up their own chunks."""

import h5py
import numpy as np
import pytest
from harness import QUICK, WRAPPER
from operations import METERED, usage
from samples import BITSHUFFLE_LZ4, counts

ROWS = 2100  # of 64 chunks each, and so just over the limit of 2^17


def write_many(path, x, **storage):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (ROWS, 64 * 8), x.dtype, chunks=(1, 8), **storage)
        for first in range(0, len(x), 20):
            dataset[first : first + 20] = x[first : first + 20]


def test_rows_columns_and_chunks_larger_than_the_sample(mill):
    x = counts((ROWS, 64 * 8))
    x[:1900] //= 9
    x[1900::7, 100:] = np.arange(412) * 157
    write_many(mill.folder / "in.h5", x, **BITSHUFFLE_LZ4)
    expected = {"x": x, "max(x[::-3, 77:90], axis=0)": x[::-3, 77:90].max(axis=0)}
    outcome = mill.expect({"inputs": {"x": "in.h5:/x"}}, expected, "--batch", 100, ranks=2)
    assert not outcome.warnings


def test_chunks_never_written_are_warned_of_by_any_rank_and_damage_fails(mill):
    x = counts((ROWS - 20, 64 * 8))
    write_many(mill.folder / "in.h5", x, fillvalue=7)
    job = {"inputs": {"x": "in.h5:/x"}}
    for ranks in 1, 2:
        outcome = mill.expect(
            job, {"sum(x[-40:])": x[-20:].sum() + 7 * 20 * 512}, "--batch", 20, ranks=ranks
        )
        assert len(outcome.warnings) == 1 and "never written" in outcome.warnings[0]
    assert mill.expect(job, {"x[5]": x[5]}).report["bytes_read"] == x[5].nbytes

    data = bytearray((mill.folder / "in.h5").read_bytes())
    key = data.rindex(np.array([2001, 80, 0], "<u8").tobytes())
    data[key + 16] = 2  # the offset within an element, which is always 0
    (mill.folder / "in.h5").write_bytes(data)
    mill.run_fails(
        job | {"datasets": {"/sum": "sum(x[2000:])"}},
        status=1,
        mentions=["in.h5:/x: chunk", "damaged"],
    )


@pytest.mark.skipif(QUICK or bool(WRAPPER), reason="sanitizers hold on to freed memory")
def test_memory_does_not_grow_with_the_chunks(mill):
    """Their places would take 24 GB."""
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.create_dataset("x", (10**9,), "i4", chunks=(1,))[:100] = np.arange(100)
        file["few"] = np.arange(100, dtype="i4")
    peaks = []
    for name in "few", "x":
        job = {"inputs": {"x": f"in.h5:/{name}"}, "datasets": {"/sum": "sum(x[:100])"}}
        outcome = mill.run(job, prefix=METERED)
        assert outcome.data["sum"] == 4950
        peaks.append(usage(outcome)[0, 1])
    assert peaks[1] < peaks[0] + (8 << 20)


@pytest.mark.skipif(QUICK or bool(WRAPPER), reason="sanitizers hold on to freed memory")
def test_the_lists_of_tiny_chunks_count_as_memory(mill):
    """Those of batches that fill 4 MiB with data would take 60 MiB."""
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.create_dataset("x", (10**6,), "i4", chunks=(1,))[:100] = np.arange(100)
    peaks = []
    for text in "sum(x[:200])", "sum(x)":
        job = {"inputs": {"x": "in.h5:/x"}, "datasets": {"/sum": text}}
        outcome = mill.run(job, "--host-memory", "4M", "--backend", "cpu", prefix=METERED)
        assert outcome.data["sum"] == 4950
        peaks.append(usage(outcome)[0, 1])
    assert peaks[1] < peaks[0] + (6 << 20)
