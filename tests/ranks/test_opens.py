"""The ranks share the opening of inputs, so more ranks put no more load on a file system."""

import h5py
import numpy as np
import pytest
from compare import assert_same
from file_traffic import FOLDER, LAYOUTS, TRACED, can_trace, file_calls, write_many
from harness import QUICK, WRAPPER

FILES, RANKS = 30, 3
needs_strace = pytest.mark.skipif(
    QUICK or bool(WRAPPER) or not can_trace(), reason="needs strace, which sanitizers do not allow"
)


@needs_strace
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_rank_touches_only_its_share_of_the_files(mill, layout):
    source, x = write_many(mill, layout, FILES)
    # Little data is read, so the counts do not depend on which rank takes which batch.
    datasets = {"y": {"expr": "x[-2:]", "like": "x"}, "z": "sum(x[:3][x[:3] > 4])"}
    job = {"inputs": {"x": source}, "datasets": datasets}
    outcome = mill.run(job, ranks=RANKS, prefix=TRACED)
    assert_same(outcome.data["y"], x[-2:])
    assert outcome.data["z"] == x[:3][x[:3] > 4].sum()
    calls = file_calls(mill, RANKS)
    assert FILES <= sum(rank["opens"] for rank in calls) < 2 * FILES
    assert all(rank["listings"] == 0 for rank in calls[1:])
    alone = mill.run(job, prefix=TRACED)
    assert_same(alone.data["y"], x[-2:])
    (whole,) = file_calls(mill, 1)
    for kind in "stats", "reads":
        assert all(rank[kind] < 0.6 * whole[kind] for rank in calls[1:]), (kind, calls, whole)


@needs_strace
def test_the_times_of_all_files_are_read_without_opening_them(mill):
    source, _ = write_many(mill, "netCDF", 12)
    inputs = {"time": source.replace(":/x", ":/time")}
    job = {"inputs": inputs, "datasets": {"y": "arange(6.)[:, None] + time"}}
    outcome = mill.run(job, "--batch", 1, ranks=RANKS, prefix=TRACED)
    assert_same(outcome.data["y"], np.arange(6.0)[:, None] + np.arange(48))
    assert sum(rank["opens"] for rank in file_calls(mill, RANKS)) < 18


def test_an_input_that_only_another_rank_has_opened_is_not_overwritten(mill):
    source, _ = write_many(mill, "master file", 6)
    call = ["eval", "x[0]", f"x={source}", "-o", f"{FOLDER}/run_5.h5:/y", "--overwrite"]
    mill.fail(*call, status=2, mentions=["inputs are never written"], ranks=2)


def test_a_damaged_file_in_another_ranks_share_is_named(mill):
    source, _ = write_many(mill, "glob", 6)
    (mill.folder / FOLDER / "run_5.h5").write_bytes(b"nonsense")
    mill.fail("eval", "sum(x)", f"x={source}", status=1, mentions=["run_5.h5"], ranks=2)


def test_hdf5_finds_sources_beside_the_target_of_a_symbolic_link(mill):
    """An unlimited mapping makes HDF5 itself look for the source, to find the shape."""
    x = np.arange(24).reshape(6, 4)
    (mill.folder / "real").mkdir()
    with h5py.File(mill.folder / "real/source.h5", "w") as file:
        file.create_dataset("x", data=x, maxshape=(None, 4))
    layout = h5py.VirtualLayout((1, 4), x.dtype, maxshape=(None, 4))
    source = h5py.VirtualSource("source.h5", "x", (1, 4), maxshape=(None, 4))
    layout[: h5py.h5s.UNLIMITED] = source[: h5py.h5s.UNLIMITED]
    with h5py.File(mill.folder / "real/virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    (mill.folder / "link.h5").symlink_to("real/virtual.h5")
    outcome = mill.run({"inputs": {"x": "link.h5:/x"}, "datasets": {"y": "x"}}, ranks=2)
    assert_same(outcome.data["y"], x)
