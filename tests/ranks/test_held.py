"""Large intermediates on the device, in host memory and in scratch files."""

import h5py
import harness
import numpy as np
import pytest
from compare import assert_same
from harness import Stored, memory, plan, thin
from samples import BITSHUFFLE_LZ4, DEFLATE, counts
from trial import build_called

X = counts((120, 97, 128)).astype("int64")  # 11 MiB
# An array is large above a sixteenth of the host's memory.
PLACES = {
    "device": ("--host-memory", "64M", "--device-memory", "24M", "--streams", 1),
    "device and memory": ("--host-memory", "64M", "--device-memory", "2M"),
    "scratch": memory("2M"),
}


def frames(array, codec=DEFLATE):
    return Stored(array, chunks=(1, *array.shape[1:]), **codec)


def large(keeps):
    return [kept for kept in keeps if kept["bytes"] > X.nbytes / 3]


def kept_by(steps):
    return [kept for step in steps for kept in step["keeps"]]


@pytest.mark.parametrize(("place", "ranks"), thin([(p, r) for p in PLACES for r in (1, 3)], 2))
def test_each_place_within_the_options(mill, place, ranks):
    text = "sort(sort(sort(x, axis=1), axis=2), axis=0)"
    job = {"inputs": mill.save("in.h5", {"x": frames(X)}), "datasets": {"/y": text}}
    options = PLACES[place]
    outcome = mill.run(job, *options, ranks=ranks)
    assert_same(outcome.data["y"], np.sort(np.sort(np.sort(X, 1), 2), 0))
    assert outcome.report["bytes_decoded"] == X.nbytes
    (kept,) = outcome.report["keeps"]
    assert kept["in"] == place
    assert kept["device_bytes"] + kept["host_bytes"] <= 1.3 * X.nbytes / ranks
    steps = plan(mill, job, *options, ranks=ranks)
    assert kept_by(steps) == [kept]
    host, device = (int(size[:-1]) << 20 for size in options[1:4:2])
    for step in steps:
        assert kept["host_bytes"] <= step["host_bytes"] <= host
        assert kept["device_bytes"] <= step["device_bytes"] <= device


@pytest.mark.parametrize(
    ("place", "ranks", "stressed"),
    [("device", 1, True), ("device and memory", 1, False), ("device and memory", 3, True)],
)
def test_halos_steps_reshapes_and_several_readers(mill, monkeypatch, place, ranks, stressed):
    if stressed:
        monkeypatch.setattr(harness, "PROGRAM", build_called("h5mill_stressed"))
    expressions = [
        "sort(x, axis=0)[60]",
        "maximum_filter(x, (1, 5, 3)).transpose(1, 0, 2)[::-1, ::7, 1::3]",
        "x[5:100:40, ::-30] + x[0, :4]",
        "sum(x, axis=(1, 2))",
        "sort(sort(x, axis=2).reshape(-1, 128), axis=0)[::50]",
    ]
    outcome = mill.verify({"x": frames(X)}, expressions, *PLACES[place], ranks=ranks)
    assert any("device" in kept["in"] for kept in large(outcome.report["keeps"]))


@pytest.mark.parametrize("ranks", [1, 2])
def test_rows_are_picked_in_host_memory_by_one_rank(mill, ranks):
    text = "maximum_filter(x, (3, 1, 1))[x[:, 0, 0] > x[:, 0, 1]]"
    outcome = mill.verify({"x": X}, [text], *PLACES["device"], ranks=ranks)
    places = {kept["in"] for kept in large(outcome.report["keeps"])}
    assert places == {"memory" if ranks == 1 else "scratch"}


def test_more_ranks_than_tiles_and_a_condition(mill):
    expressions = ["flatnonzero(sort(x, axis=0)[60, 0] > 2)", "sort(x, axis=0)[7]"]
    mill.verify({"x": frames(X)}, expressions, *PLACES["device"], "--batch", 100, ranks=3)


def test_a_printed_result_needs_no_folder(mill):
    mill.save("in.h5", {"x": frames(X)})
    call = ["eval", "sum(sort(x, axis=0)[60])", "x=in.h5:/x", *PLACES["device and memory"]]
    printed = mill.succeed(*call, env={"TMPDIR": str(mill.folder / "absent")}).stdout
    assert int(printed) == np.sort(X, axis=0)[60].sum()


@pytest.mark.parametrize(
    ("text", "element_bytes"),
    [
        ("sort(deflated, axis=0)", [2]),
        ("sort(-log(paganin(float32(x), 1e-6, 0.1, 20, 100)), axis=0)", [4]),
        ("sort(-log(paganin(float32(z), 1e-6, 0.1, 20, 100)), axis=0)", [4]),
        ("sort(float32(real(fft2(sort(float32(x), axis=0)))) / 2, axis=0)", [4, 4]),
    ],
)
def test_a_scan_is_held_at_its_cheapest_node(mill, text, element_bytes):
    shape = (2048, 2048, 2048)
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.create_dataset("x", shape, "uint16", chunks=(1, *shape[1:]))
        file.create_dataset("z", shape, "uint16", chunks=(1, *shape[1:]), **BITSHUFFLE_LZ4)[0] = 1
        file.create_dataset("deflated", shape, "uint16", chunks=(1, *shape[1:]), **DEFLATE)[0] = 1
    job = {
        "inputs": {name: f"in.h5:/{name}" for name in ("x", "z", "deflated")},
        "datasets": {"/y": text},
    }
    for backend in ["cpu", "cuda"] if harness.has_cuda() else ["cpu"]:
        kept = large(kept_by(plan(mill, job, *memory("72G"), backend=backend)))
        places = [(item["in"], item["bytes"] / 2048**3) for item in kept]
        assert places == [("device", size) for size in element_bytes], backend
