"""--report and --trace, and what they show of how often an input is read."""

import json

import h5py
import pytest
from harness import Stored, backend
from samples import BITSHUFFLE_LZ4, counts

X = counts((48, 64, 128))
FRAMES = {"x": Stored(X, chunks=(1, 64, 128), **BITSHUFFLE_LZ4)}
STAGES = {"read", "upload", "decode", "compute", "download", "write"}


def stored_bytes(mill):
    with h5py.File(mill.folder / "in0.h5") as file:
        return file["x"].id.get_storage_size()


def test_the_peak_memory_is_not_that_of_the_parent(mill):
    ballast = b"x" * (400 << 20)
    (rank,) = mill.run({"datasets": {"y": "arange(9)"}}, "--backend", "cpu").report["ranks"]
    assert 1 << 20 < rank["peak_host_bytes"] < len(ballast)


def test_several_outputs_come_from_one_read(mill):
    expressions = ["x + 1", "max(x, axis=0)", "sum(x, axis=0)", "count_nonzero(x, axis=(1, 2))"]
    outcome = mill.verify(
        FRAMES, expressions, "--batch", 4, ranks=3, env={"H5MILL_FIXED_SHARES": "1"}
    )
    report = outcome.report
    assert report["bytes_read"] == stored_bytes(mill)
    assert report["bytes_decoded"] == X.nbytes
    results = sum(array.nbytes for array in outcome.data.values())
    assert results <= report["bytes_written"] <= outcome.output.stat().st_size
    assert report["seconds"] > 0
    busy = {stage: sum(rank["busy"][stage] for rank in report["ranks"]) / 3 for stage in STAGES}
    moving = max(report["streaming_seconds"], *busy.values())
    limit = "setup" if moving < report["seconds"] / 3 else max(busy, key=busy.get)
    assert report["bottleneck"] == limit
    assert outcome.stderr.splitlines()[-1].endswith(f"the limit was {limit}: {report['advice']}")
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1, 2]
    for rank in report["ranks"]:
        assert rank["host"] and rank["backend"] == backend() and "device" in rank
        assert rank["batches"] >= 4
        assert rank["busy"].keys() == STAGES
        assert min(rank["busy"].values()) >= 0 and rank["busy"]["read"] > 0


def test_a_reduction_that_feeds_an_expression_costs_one_more_read(mill):
    expressions = ["x - mean(x, axis=0)", "x > mean(x, axis=0)", "std(x, axis=0)"]
    report = mill.verify(FRAMES, expressions, "--batch", 4, ranks=2).report
    assert report["passes"] >= 2
    assert report["bytes_read"] <= 2 * stored_bytes(mill)


def test_a_reduction_within_each_frame_costs_none(mill):
    report = mill.verify(FRAMES, ["x / sum(x, axis=(1, 2), keepdims=True)"], "--batch", 4).report
    assert report["bytes_read"] == stored_bytes(mill)


def test_the_trace_has_named_rows_for_every_rank(mill):
    options = ["--batch", 4, "--streams", 2, "--trace", "trace.json"]
    mill.verify(FRAMES, ["x * 2"], *options, ranks=2)
    trace = json.loads((mill.folder / "trace.json").read_text())
    events = trace["traceEvents"] if isinstance(trace, dict) else trace
    spans = [event for event in events if event["ph"] == "X"]
    assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in spans)
    assert {"read", "compute", "write"} <= {span["name"] for span in spans}

    rows = {(span["pid"], span["tid"]) for span in spans}
    names = {
        (event["pid"], event["tid"]): event["args"]["name"]
        for event in events
        if event["ph"] == "M" and event["name"] == "thread_name"
    }
    assert rows <= names.keys()
    processes = {pid for pid, _ in rows}
    assert len(processes) == 2
    for process in processes:
        assert sum("stream" in names[row] for row in rows if row[0] == process) >= 2


@pytest.mark.parametrize(
    "options, mention",
    [
        (["--report", "./in.h5"], "inputs are never written"),
        (["--trace", "./failed.h5"], "is the output"),
        (["--report", "./other.h5"], "is copied from"),
        (["--report", "a.json", "--trace", "./a.json"], "is the report"),
        (["--report", "nowhere/a.json"], "No such file"),
        (["--report", "other.h5/a.json"], "Not a directory"),
        (["--report", "link.json"], "a link to nothing"),
        (["--trace", "."], "is a folder"),
    ],
)
def test_neither_is_written_over_anything_else(mill, options, mention):
    (mill.folder / "link.json").symlink_to("failed.h5")
    copies = list(mill.save("other.h5", {"theta": X[0, 0]}).values())
    job = {"inputs": mill.save("in.h5", FRAMES), "datasets": {"y": "x"}, "copy": copies}
    mill.run_fails(job, *options, status=2, mentions=[mention])


def test_the_advice_tells_compressing_from_writing(mill):
    inputs = mill.save("in.h5", {"x": counts((8, 256, 256), rate=4)})
    for compression in ["none", "zstd:19"]:
        job = {"inputs": inputs, "datasets": {"y": {"expr": "x", "compression": compression}}}
        report = mill.run(job, "--no-sync").report
        assert (report["compressing_seconds"] > 0) == (compression != "none")
        compresses = report["compressing_seconds"] > report["writer_seconds"] / 2
        assert ("compressing" in report["advice"]) == (
            report["bottleneck"] == "write" and compresses
        )


@pytest.mark.parametrize(
    "output, word",
    [("a.h5", "--shards"), ("a.tif", "each frame"), ("s_%d.tif", "cores"), ("a.zarr", "cores")],
)
def test_the_advice_on_writing_suits_the_format(mill, output, word):
    call = "eval", "zeros((64, 512, 512), uint8)", "--no-sync", "--report", "report.json"
    mill.succeed(*call, "-o", output + (":/x" if output.endswith(("h5", "zarr")) else ""))
    report = json.loads((mill.folder / "report.json").read_text())
    if report["bottleneck"] != "write":
        pytest.skip("writing was not the limit")
    assert word in report["advice"]
    assert ("--shards" in report["advice"]) == (output == "a.h5")
