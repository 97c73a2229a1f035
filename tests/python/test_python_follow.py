"""follow= and frames=, and the shipped job for live hit finding."""

import runpy
import signal
import threading

import h5py
import numpy as np
import pytest
from built_package import h5mill
from compare import assert_same
from harness import ROOT, TIMEOUT, backend, read_all

DETECTOR = runpy.run_path(str(ROOT / "jobs/demo/detector.py"))
X = np.random.default_rng(8).integers(0, 99, (12, 4, 6), "u2")


@pytest.fixture
def write(mill, monkeypatch):
    """Extends in.h5:/x to so many frames. It starts with four."""
    monkeypatch.chdir(mill.folder)
    with h5py.File("in.h5", "w", libver=DETECTOR["SWMR_FORMAT"]) as file:
        x = file.create_dataset("x", data=X[:4], maxshape=(None, 4, 6), chunks=(1, 4, 6))
        file.swmr_mode = True

        def extend(frames):
            first = len(x)
            x.resize(frames, axis=0)
            x[first:] = X[first:frames]
            x.flush()

        yield extend


def test_an_array_remembers_to_follow(write, monkeypatch):
    monkeypatch.setenv("H5MILL_SNAPSHOT_SECONDS", "0.01")
    x, seen = h5mill.open("in.h5", "x", frames=12, follow=TIMEOUT), []

    def write_more(mean, done):
        seen.append(done)
        assert_same(mean, X[:done].mean(axis=0))
        write(min(done + 4, 12))

    assert x.shape == X.shape
    mean = x.mean(axis=0).compute(snapshot=write_more, batch=4, backend=backend())
    assert_same(mean, X.mean(axis=0))
    assert seen == [4, 8, 12]


def test_batches_come_as_their_frames_do(write):
    x = h5mill.open("in.h5", "x", frames=12, follow=TIMEOUT)
    for batch in (x * 2).batches(4, backend=backend()):
        assert_same(np.from_dlpack(batch), X[batch.index] * 2)
        if batch.index[0] == 4:
            break  # which does not wait for the rest
        write(8)
    with pytest.raises(h5mill.Stopped, match="at 8 of 12 frames"):
        list(x.batches(4, follow=0.05, backend=backend()))


def test_a_writer_that_stops(write):
    total = h5mill.open("in.h5", "x", frames=12, follow=TIMEOUT).sum(axis=0)
    with pytest.raises(h5mill.Stopped, match="at 4 of 12 frames"):
        total.save("out.h5", follow=0.05, batch=2, backend=backend())
    write(12)
    total.save("out.h5", resume=True, backend=backend())
    assert_same(read_all("out.h5")["data"], X.sum(axis=0))


def test_ctrl_c_ends_the_wait_for_a_file(mill):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            h5mill.open(mill.folder / "never.h5", "x", follow=1e6)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("writer, dataset", [("swmr", "data"), ("master", "data_*")])
def test_live_hits(mill, monkeypatch, writer, dataset):
    monkeypatch.chdir(mill.folder)
    monkeypatch.setenv("H5MILL_SNAPSHOT_SECONDS", "0")
    DETECTOR["acquire"]("run.h5", writer, frames=30, rate=np.inf, shape=(40, 50), per_file=12)
    images, order = DETECTOR["simulate"](30, (40, 50), 0)
    good, seen = np.where(images < 900, images, 0)[order], {}
    report = h5mill.run(
        ROOT / "jobs/live_hits.yaml",
        {"frames_at": f"/entry/data/{dataset}", "count": 30, "saturation": 900},
        follow=TIMEOUT,
        batch=10,
        backend=backend(),
        snapshot=lambda results, done: seen.update({done: results}),
    )
    assert list(seen) == [10, 20, 30] and report["passes"] == 1
    output = {f"/{name}": values for name, values in read_all("run_live_hits.h5").items()}
    for done, results in [*seen.items(), (30, output)]:
        lit = np.count_nonzero(good[:done] >= 10, axis=(1, 2))
        hits = good[:done][lit >= 20]
        assert 0 < len(hits) < done
        assert_same(results["/lit_pixels"], lit)
        assert_same(results["/is_hit"], lit >= 20)
        assert_same(results["/hit_rate"], len(hits) / done)
        assert_same(results["/hits/index"], np.flatnonzero(lit >= 20))
        assert_same(results["/hits/sum"], hits.sum(axis=0))
        assert_same(results["/hits/max"], hits.max(axis=0))
