"""Transpositions and permutations of arrays that are many times the memory options."""

import json
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from compare import assert_same, assert_same_bits
from harness import Stored, backend, memory, read_all
from samples import BITSHUFFLE_LZ4, counts, values
from trial import CHECKPOINT_ALWAYS, flip

SMALL = memory("2M")

# A parent's counts take in those of the children that it has waited for.
COUNTER = """import subprocess, sys
status = subprocess.call(sys.argv[1:], close_fds=False)
counts = dict(line.split(":") for line in open("/proc/self/io"))
print("calls", int(counts["syscr"]) + int(counts["syscw"]))
sys.exit(status)"""
COUNTED = [sys.executable, "-S", "-c", COUNTER]
counts_calls = pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs /proc/self/io")


def calls(outcome):
    """The reads and writes of a run behind COUNTED."""
    return int(outcome.stdout.split("calls")[1])


@counts_calls
@pytest.mark.parametrize("storage", [{}, {"chunks": (7, 23, 29), **BITSHUFFLE_LZ4}])
def test_a_sort_along_many_frames_takes_no_call_for_each_frame(mill, storage):
    x = counts((9001, 23, 29), rate=20)
    job = {"inputs": mill.save("in.h5", {"x": Stored(x, **storage)})}
    expected = {"sort(x, axis=0)": np.sort(x, axis=0)}
    outcome = mill.expect(job, expected, *SMALL, prefix=COUNTED)
    # A batch holds fewer than 50 pixels, so row-major files would take over 240,000 calls.
    assert calls(outcome) < 60_000
    assert {kept["in"] for kept in outcome.report["keeps"]} == {"scratch"}


def test_blocks_serve_every_reader(mill):
    x = values((6001, 19, 31))
    expressions = """sort(x, axis=0)[::-1] - x; median(x, axis=0); x[[5, 6000, 5]]; sum(x, axis=0);
        quantile(x[::2, 1:], 0.5, axis=0); argsort(x, axis=0, kind='stable')[:, 3]"""
    mill.verify({"x": x}, [text.strip() for text in expressions.split(";")], *SMALL, ranks=3)


@pytest.mark.parametrize("options", [SMALL, memory("1G")])
def test_a_file_of_blocks_resumes_with_any_memory(mill, options):
    """A damaged chunk of `late` stops the last pass. With more memory the plan has no blocks."""
    x, late = counts((9001, 23, 29), rate=20), values((9001, 1, 1), "int16")
    inputs = mill.save("in.h5", {"x": x, "late": Stored(late, chunks=(500, 1, 1), fletcher32=True)})
    job = {"inputs": inputs, "let": {"sorted": "sort(x, axis=0)"}}
    job["datasets"] = {"y": "sorted", "z": "max(sorted, axis=(1, 2), keepdims=True) + late"}
    call = "run", mill.job_file(job), "-o", "out.h5"
    with h5py.File(mill.folder / "in.h5") as file:
        offset = file["late"].id.get_chunk_info(17).byte_offset
    flip(mill.folder / "in.h5", offset)
    assert mill.launch(*call, *SMALL, env=CHECKPOINT_ALWAYS).status == 1
    flip(mill.folder / "in.h5", offset)
    mill.succeed(*call, *options, "--resume", "--report", "resumed.json", ranks=2)
    y = np.sort(x, axis=0)
    expected = {"y": y, "z": y.max(axis=(1, 2), keepdims=True) + late}
    assert_same_bits(expected, read_all(mill.folder / "out.h5"))
    assert json.loads((mill.folder / "resumed.json").read_text())["bytes_read"] < x.nbytes


@counts_calls
def test_a_permutation_reads_its_array_once(mill):
    x = values((400_003, 6))
    order = np.random.default_rng(1).permutation(len(x))
    job = {"inputs": mill.save("in.h5", {"x": x, "order": order})}
    before = mill.files()
    outcome = mill.expect(job, {"x[order]": x[order]}, *SMALL, prefix=COUNTED)
    assert outcome.report["bytes_read"] == x.nbytes + order.nbytes
    assert calls(outcome) < 10_000 and not outcome.warnings
    assert len(mill.files() - before) == 3, "more than the job, the output and the report is left"


@pytest.mark.parametrize("ranks", [1, 3])
def test_picks_in_any_order(mill, ranks):
    rng = np.random.default_rng(2)
    arrays = {
        "x": values((500_001, 3, 2), "int16"),
        "v": Stored(counts((500_001,), rate=20), chunks=(30_000,), **BITSHUFFLE_LZ4),
        "some": rng.integers(-200_000, 100_000, 450_000),
        "rising": np.sort(rng.integers(0, 500_001, 300_000)),
    }
    expressions = """x[some]; x[some][::-3, 1]; v[some][1:] + v[some][:-1]; (x * 2)[some];
        x[rising]; sum(x[some], axis=0)"""
    texts = [text.strip() for text in expressions.split(";")]
    assert not mill.verify(arrays, texts, *SMALL, ranks=ranks).warnings


def test_a_permutation_resumes(mill):
    x = values(600_000)
    order = np.random.default_rng(3).permutation(len(x))
    late = Stored(x, chunks=(10_000,), fletcher32=True)
    inputs = mill.save("in.h5", {"x": x, "order": order, "late": late})
    job = mill.job_file({"inputs": inputs, "datasets": {"y": "x[order] + late"}})
    with h5py.File(mill.folder / "in.h5") as file:
        offset = file["late"].id.get_chunk_info(20).byte_offset
    flip(mill.folder / "in.h5", offset)
    assert mill.launch("run", job, "-o", "out.h5", *SMALL, env=CHECKPOINT_ALWAYS).status == 1
    flip(mill.folder / "in.h5", offset)
    mill.succeed("run", job, "-o", "out.h5", *SMALL, "--resume", ranks=2)
    assert_same(read_all(mill.folder / "out.h5")["y"], x[order] + x)


@pytest.mark.parametrize(
    "text, size",
    [
        ("sort(frames.reshape(-1, 6), axis=0)", "16M"),
        ("x[concatenate([order, order[:1]])]", "4M"),
        ("x.T[:, order]", "4M"),
    ],
)
def test_a_whole_axis_is_not_loaded_for_every_element(mill, text, size):
    arrays = {"frames": values((6016, 3, 4, 6)), "x": values((100_000, 20), "int16")}
    arrays["order"] = np.random.default_rng(4).permutation(100_000)
    assert mill.verify(arrays, [text], *memory(size)).report["ranks"][0]["batches"] < 500


def test_a_file_of_blocks_that_lacks_its_end_is_computed_again(mill):
    """It is still longer than the array, since its blocks are padded."""
    x, late = counts((9001, 23, 29), rate=20), values((9001, 1, 1), "int16")
    inputs = mill.save("in.h5", {"x": x, "late": Stored(late, chunks=(500, 1, 1), fletcher32=True)})
    job = {"inputs": inputs, "let": {"middle": "median(x, axis=0)"}}
    job["datasets"] = {"y": "x - uint16(middle - mean(middle) > 0) + late"}
    # Beside a GPU the host holds no workspace, so it takes less to call for blocks.
    limits = SMALL if backend() == "cpu" else memory("1M")
    call = "run", mill.job_file(job), "-o", "out.h5", *limits
    with h5py.File(mill.folder / "in.h5") as file:
        offset = file["late"].id.get_chunk_info(17).byte_offset
    flip(mill.folder / "in.h5", offset)
    assert mill.launch(*call, env=CHECKPOINT_ALWAYS).status == 1
    flip(mill.folder / "in.h5", offset)
    blocks = max(mill.folder.glob(".*.array*"), key=lambda path: path.stat().st_size)
    assert blocks.stat().st_size > x.nbytes
    os.truncate(blocks, x.nbytes)
    assert "computed again" in mill.succeed(*call, "--resume").stderr
    middle = np.median(x, axis=0)
    expected = x - np.uint16(middle - middle.mean() > 0) + late
    assert_same(read_all(mill.folder / "out.h5")["y"], expected)
