"""Snapshots through Python. With a period of 0, one follows every tile."""

import logging
import threading

import numpy as np
import pytest
from built_package import h5mill
from compare import assert_same, assert_same_bits
from harness import backend, read_all
from so_far import FLUX, LATER, SO_FAR, X, assert_first_frames, job_of


@pytest.fixture(autouse=True)
def after_every_tile(monkeypatch, mill):
    monkeypatch.setenv("H5MILL_SNAPSHOT_SECONDS", "0")
    monkeypatch.chdir(mill.folder)


def snapshots_of(job, **options):
    seen = {}

    def keep(results, done):
        assert threading.current_thread() is threading.main_thread()
        seen[done] = results

    options = {"batch": 6, "backend": backend(), "overwrite": True} | options
    h5mill.run(job, output="out.h5", snapshot=keep, **options)
    return seen


def test_each_snapshot_is_the_job_on_the_first_frames(mill, caplog):
    texts = SO_FAR + LATER
    job = job_of(mill, texts)
    with caplog.at_level(logging.INFO, "h5mill"):
        seen = snapshots_of(job)
    assert list(seen) == [6, 12, 18, 24]
    for done, results in seen.items():
        assert results.keys() >= {f"/d{i}" for i in range(len(SO_FAR))}
        assert_first_frames(results, texts, done)
    notices = [it.message for it in caplog.records if "leaves out" in it.message]
    assert notices[0].endswith(f": /d{len(SO_FAR)}, /d{len(SO_FAR) + 2}")  # no hit yet
    h5mill.run(job, output="plain.h5", backend=backend())
    assert_same_bits(read_all("out.h5"), read_all("plain.h5"))


@pytest.mark.parametrize(
    "text, frames",
    [
        ("sum(abs(int32(x[1:]) - x[:-1]), axis=0)", [7, 13, 19, 24]),
        ("max(x[::2], axis=0)", [6, 12, 18, 24]),
        ("sum(x.reshape(-1, 4, 24, 20), axis=(1, 2, 3))", [8, 16, 24]),
        ("mean(x - max(x[:3], axis=0) * 0.5, axis=0)", [6, 12, 18, 24]),
        ("max(lit[hits])", [12, 18, 24]),  # an error without a hit
        ("sum(maximum_filter(x, (3, 1, 1)), axis=0)", [24]),  # the last frame is an edge
    ],
)
def test_jobs_that_do_not_take_frames_one_by_one(mill, text, frames):
    seen = snapshots_of(job_of(mill, [text]))
    assert [done for done, results in seen.items() if results] == frames
    for done, results in seen.items():
        assert_first_frames(results, [text], done)


def test_frames_that_take_several_tiles(mill):
    x = np.random.default_rng(3).integers(0, 99, (4, 1024, 2048), "u1")
    mill.save("in.h5", {"x": x})
    job = mill.job_file({"inputs": {"x": "in.h5:/x"}, "datasets": {"/d0": "sum(x, axis=(0, 1))"}})
    seen = snapshots_of(job, batch=None, device_memory="2M", host_memory="64M")
    assert len(seen) > 1
    for done, results in seen.items():
        assert_same(results["/d0"], x[:done].sum(axis=(0, 1)))


def test_the_results_have_the_form_of_the_call(mill):
    job_of(mill, [])
    x, seen = h5mill.open("in.h5", "x"), []
    options = {"batch": 12, "backend": backend(), "snapshot": lambda *it: seen.append(it)}
    x.max(axis=0).compute(**options)
    h5mill.compute(x > x.mean(), x.max(axis=0), **options)
    h5mill.save("out.h5", {"peak": x.max(axis=0)}, **options)
    alone, (late, together), saved = (results for results, done in seen if done == 12)
    assert late is None and list(saved) == ["peak"]
    for values in alone, together, saved["peak"]:
        assert_same(values, X[:12].max(axis=0))


def test_an_exception_stops_the_run_and_a_run_without_snapshots_goes_on(mill, caplog):
    job, calls = job_of(mill, SO_FAR[:5]), []

    def fail(results, done):
        calls.append(done)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        h5mill.run(job, output="out.h5", snapshot=fail, batch=2, backend=backend())
    assert calls == [2] and not (mill.folder / "out.h5").exists()
    with caplog.at_level(logging.INFO, "h5mill"):
        report = h5mill.run(job, output="out.h5", resume=True, backend=backend())
    assert report["bytes_decoded"] < X.nbytes and "starts again" not in caplog.text
    assert_first_frames(read_all("out.h5"), SO_FAR, len(X))


def test_a_snapshot_replaces_no_other_file(mill):
    job = job_of(mill, ["lit"])
    mill.save("other.h5", {"x": FLUX})
    options = {"output": "out.h5", "report": "report.json", "backend": backend()}
    for path in "in.h5", job, "out.h5", "./report.json", ".", "absent/live.h5":
        with pytest.raises(h5mill.UsageError, match="snapshot"):
            h5mill.run(job, snapshot=path, overwrite=True, **options)
    with pytest.raises(h5mill.UsageError, match="is no snapshot"):
        h5mill.run(job, snapshot="other.h5", **options)
    with pytest.raises(h5mill.UsageError, match="named like the files of the input"):
        h5mill.open("in*.h5", "x").sum().compute(snapshot="in_live.h5")
    h5mill.run(job, snapshot="other.h5", overwrite=True, **options)
    assert_same_bits(read_all("other.h5"), read_all("out.h5"))


def test_a_snapshot_that_cannot_be_written_is_a_warning(mill):
    job_of(mill, [])
    folder = mill.folder / "views"
    folder.mkdir()

    class RemovesFolder(logging.Handler):
        """The first snapshot is written before the notice of what it leaves out."""

        def emit(self, record):
            if "leaves out" in record.getMessage():
                folder.rename("gone")

    x, logger = h5mill.open("in.h5", "x"), logging.getLogger("h5mill")
    logger.addHandler(handler := RemovesFolder())
    logger.setLevel(logging.INFO)
    try:
        with pytest.warns(h5mill.Warning, match="a snapshot has failed") as warned:
            above = (x > x.mean()).compute(snapshot="views/live.h5", batch=6, backend=backend())
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    assert len(warned) == 1
    assert_same(above, X > X.mean())
