"""Which frames --follow takes from files in each state, and what it refuses."""

import os
import shutil
import time

import h5py
import numpy as np
import pytest
from compare import assert_same
from harness import TIMEOUT, Stored, read_all, thin
from samples import DEFLATE, counts
from trial import build_called, fault, logged_calls

X = counts((12, 4, 6)) + np.uint16(1)
SWMR = {"libver": ("v110", "v110")}
GROWS = {"maxshape": (None, 4, 6), "chunks": (1, 4, 6)}
FRAMES = {"file": "in.h5", "dataset": "/x", "frames": 12}
GLOB = FRAMES | {"file": "in_*.h5"}


def command(mill, x, expression="x", keys=None, **others):
    job = {"inputs": {"x": x, **others}, "datasets": {"/y": expression}} | (keys or {})
    job = mill.job_file(job)
    return ["run", job, "-o", "out.h5", "--batch", 2, "--no-sync", "--resume"]


def stops(mill, run, *mentions, seconds=0.1, **how):
    outcome = mill.launch(*run, "--follow", seconds, **how)
    assert outcome.status == 75 and not (mill.folder / "out.h5").exists(), str(outcome)
    for words in mentions:
        assert words in outcome.stderr, str(outcome)
    return outcome


def gives(mill, run, expected, *options):
    outcome = mill.succeed(*run, *(options or ["--follow", TIMEOUT]))
    assert_same(read_all(mill.folder / "out.h5")["y"], expected)
    return outcome


def save(mill, name, x, **storage):
    with h5py.File(mill.folder / name, "w") as file:
        file.create_dataset("x", data=x, **storage)


def append(dataset, frames):
    dataset.resize(len(dataset) + len(frames), axis=0)
    dataset[-len(frames) :] = frames
    dataset.flush()


@pytest.mark.parametrize("grows", [False, True], ids=["presized", "resized-ahead"])
def test_a_chunk_of_several_frames_counts_only_when_it_is_whole(mill, grows):
    run = command(mill, FRAMES if grows else "in.h5:/x")
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        most = (None if grows else 12, 4, 6)
        x = file.create_dataset("x", X.shape, X.dtype, chunks=(4, 2, 6), maxshape=most, **DEFLATE)
        file.swmr_mode = True
        x[:6] = X[:6]
        x.flush()
        stops(mill, run, "at 4 of 12 frames", seconds=1e-6)  # however short, after two looks
        x[6:11] = X[6:11]
        x.flush()
        stops(mill, run, "at 8 of 12 frames", "once the file is closed")
        x[11] = X[11]
    assert "resuming" in gives(mill, run, X, "--report", "r.json").stderr


def early():
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return {"chunks": (1, 4, 6), "dcpl": creation}


@pytest.mark.parametrize(
    "storage, swmr, cause",
    [({}, True, "its layout"), (early(), True, "its layout"), (GROWS, False, "without SWMR")],
    ids=["contiguous", "allocated-early", "no-swmr"],
)
def test_what_cannot_be_told_from_zeros_waits_for_the_file_to_be_closed(mill, storage, swmr, cause):
    run = command(mill, "in.h5:/x")
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        x = file.create_dataset("x", X.shape, X.dtype, **storage)
        x[:5] = X[:5]
        if swmr:
            file.swmr_mode = True
        file.flush()
        stops(mill, run, cause, "once")
        x[5:] = X[5:]
    gives(mill, run, X, "--follow", 0.2)


def cause_of_wait(mill, running):
    while "waiting at" not in (line := running.stderr.readline()):
        assert line, str(mill.finish(running))
    return line


def test_a_writer_that_closes_its_file_after_each_frame(mill):
    storages = {"a": {}, "b": {"chunks": (4, 4, 6), **DEFLATE}, "c": GROWS}
    runs = {}
    for name, storage in storages.items():
        save(mill, f"{name}.h5", X[:10] if name == "c" else X, **storage)
        if name != "c":
            with h5py.File(mill.folder / f"{name}.h5", "a") as file:
                file["x"][10:] = 0
        soon = time.time() + TIMEOUT  # so that it counts as just written on a slow host too
        os.utime(mill.folder / f"{name}.h5", (soon, soon))
        runs[name] = command(mill, f"{name}.h5:/x")
        stops(mill, runs[name], "may grow" if name == "c" else "only the fill value")
    os.utime(mill.folder / "a.h5", (time.time() - 5,) * 2)
    outcome = gives(mill, runs["a"], X * (np.arange(12) < 10)[:, None, None], "--follow", 1)
    assert len(outcome.warnings) == 1 and "read as finished" in outcome.warnings[0]


def test_a_file_that_is_created_anew_with_another_type_is_refused(mill):
    save(mill, "in.h5", X[:0].astype("i4"), **GROWS)
    running = mill.start(*command(mill, FRAMES), "--follow", TIMEOUT)
    assert "0 frames so far" in cause_of_wait(mill, running)
    save(mill, "in.h5", X.astype("f4"), **GROWS)
    outcome = mill.finish(running)
    assert outcome.status == 1 and "created anew" in outcome.stderr, str(outcome)


def test_flat_fields_may_be_taken_after_the_scan(mill):
    run = command(mill, FRAMES, "x / mean(w, axis=0)", w="in.h5:/w")
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file.create_dataset("x", data=X, **GROWS)
        flats = file.create_dataset("w", (4, 4, 6), "f8")
        flats[:2] = 1
        file.swmr_mode = True
        file.flush()
        stops(mill, run, "in.h5:/w", "once the file is closed")
        flats[2:] = 3
    gives(mill, run, X / 2)


def test_a_copy_waits_for_its_file_to_be_closed(mill):
    run = command(mill, FRAMES, keys={"copy": ["in.h5:/times"]})
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file.create_dataset("x", data=X, **GROWS)
        times = file.create_dataset("times", data=np.arange(5), maxshape=(None,))
        file.swmr_mode = True
        file.flush()
        stops(mill, run, "in.h5:/times is copied only once")
        append(times, np.arange(5, 12))
    assert "resuming" in gives(mill, run, X).stderr
    assert_same(read_all(mill.folder / "out.h5")["times"], np.arange(12))


def test_more_chunks_than_a_poll_finds_behind_a_filter_of_hdf5(mill):
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.create_dataset("x", data=np.ones((3, 33000), "i1"), chunks=(1, 1), scaleoffset=0)
    gives(mill, command(mill, "in.h5:/x", "x[:, 0]"), np.ones(3, "i1"))


def test_swmr_is_not_trusted_on_nfs_but_on_lustre(mill):
    run, faulty = command(mill, FRAMES), build_called("h5mill_faulty")
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        x = file.create_dataset("x", data=X[:5], **GROWS)
        file.swmr_mode = True
        x.flush()
        on_nfs = stops(mill, run, program=faulty, env={"H5MILL_FILE_SYSTEM": "0x6969"})
        assert len(on_nfs.warnings) == 1 and "SWMR is not safe" in on_nfs.warnings[0]
        stops(mill, run, "at 5 of 12", program=faulty, env={"H5MILL_FILE_SYSTEM": "0x0bd00bd0"})


def test_a_mask_and_a_monitor_in_the_growing_file(mill):
    monitor = FRAMES | {"dataset": "/monitor"}
    run = command(
        mill,
        FRAMES,
        "x * mask * gain / monitor[:, None, None] - x[0]",
        mask="in.h5:/mask",
        gain={"file": "in.h5", "dataset": "/gain", "default": 1},
        monitor=monitor,
    )
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file["mask"], file["gain"] = X[0] % 2, 2.0
        x = file.create_dataset("x", data=X[:9], **GROWS)
        readings = file.create_dataset(
            "monitor", data=np.arange(1.0, 6), maxshape=(None,), chunks=(1,)
        )
        file.swmr_mode = True
        file.flush()
        stops(mill, run, "in.h5:/monitor", "at 5 of 12 frames")
        append(x, X[9:])
        append(readings, np.arange(6.0, 13))
        expected = X * (X[0] % 2) * 2.0 / np.arange(1.0, 13)[:, None, None] - X[0]
        assert not gives(mill, run, expected).warnings


READINGS = np.arange(12.0)
AT_THE_END = {
    "monitor": READINGS,
    "mean(monitor)": READINGS.mean(),
    "median(x, axis=0)": np.median(X, axis=0),
    "max(x[-2:], axis=0)": X[-2:].max(axis=0),
    "cumsum(sum(x, axis=(1, 2)))": X.sum(axis=(1, 2)).cumsum(),
    "x[::-1]": X[::-1],
}


@pytest.mark.parametrize("late", AT_THE_END)
def test_what_needs_the_last_frame_does_not_hold_up_the_rest(mill, late):
    dark = X[:3] // 2
    datasets = {"/late": late, "/y": "max(x + min(dark, axis=0), axis=0)"}
    inputs = {"monitor": FRAMES | {"dataset": "/monitor"}, "dark": "dark.h5:/x"}
    run = command(mill, FRAMES, keys={"datasets": datasets}, **inputs)
    save(mill, "dark.h5", dark)
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        x = file.create_dataset("x", data=X[:6], **GROWS)
        monitor = file.create_dataset("monitor", data=READINGS[:6], maxshape=(None,), chunks=(1,))
        file.swmr_mode = True
        file.flush()
        stops(mill, [*run, "--snapshot", "live.h5"], "in.h5:/x", "at 6 of 12 frames")
        assert_same(read_all(mill.folder / "live.h5")["y"], (X[:6] + dark.min(axis=0)).max(axis=0))
        append(x, X[6:])
        append(monitor, READINGS[6:])
    gives(mill, run, (X + dark.min(axis=0)).max(axis=0))
    assert_same(read_all(mill.folder / "out.h5")["late"], AT_THE_END[late])


def test_files_that_are_half_copied_or_out_of_order_are_waited_for(mill):
    x = counts((12, 64, 64)) + np.uint16(1)
    for part in range(3):
        save(
            mill,
            f"whole_{part}.h5",
            x[4 * part : 4 * part + 4],
            maxshape=(None, 64, 64),
            chunks=(1, 64, 64),
        )
    whole = [(mill.folder / f"whole_{part}.h5").read_bytes() for part in range(3)]
    (mill.folder / "in_1.h5").write_bytes(whole[0])
    (mill.folder / "in_2.h5").write_bytes(whole[1][:20000])
    run = command(mill, GLOB)
    stops(mill, run, "at 4 of 12 frames", "in_2.h5")

    (mill.folder / "in_2.h5").unlink()
    (mill.folder / "in_3.h5").write_bytes(whole[2])
    running = mill.start(*run, "--follow", TIMEOUT)
    time.sleep(0.2)
    with open(mill.folder / "in_2.h5", "wb", buffering=0) as file:
        file.truncate(len(whole[1]))  # as some programs do before they copy
        file.write(whole[1][:20000])
        time.sleep(0.3)
        file.write(whole[1][20000:])
    outcome = mill.finish(running)
    assert outcome.status == 0 and not outcome.warnings, str(outcome)
    assert_same(read_all(mill.folder / "out.h5")["y"], x)


def test_a_writer_that_died_is_followed_by_the_next_file(mill):
    with h5py.File(mill.folder / "live.h5", "w", **SWMR) as file:
        x = file.create_dataset("x", data=X[:5], maxshape=(None, 4, 6), chunks=(2, 4, 6))
        file.swmr_mode = True
        x.flush()
        (mill.folder / "in_1.h5").write_bytes((mill.folder / "live.h5").read_bytes())
    run = command(mill, GLOB)
    stops(mill, run, "at 4 of 12 frames")
    save(mill, "in_2.h5", X[5:])
    gives(mill, run, X, "--follow", 0.2)


@pytest.mark.parametrize("interleaved", [False, True], ids=["blocks", "interleaved"])
def test_a_virtual_master_whose_sources_arrive_or_grow(mill, interleaved):
    rows = [np.s_[i::3] if interleaved else np.s_[4 * i : 4 * i + 4] for i in range(3)]
    layout = h5py.VirtualLayout((12, 4, 8), X.dtype)
    for i in range(3):
        layout[rows[i], :, :6] = h5py.VirtualSource(f"part{i}.h5", "x", (4, 4, 6))
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file.create_virtual_dataset("x", layout, fillvalue=9)
    run = command(mill, "in.h5:/x")
    save(mill, "part0.h5", X[rows[0]])
    stops(mill, run, f"at {1 if interleaved else 4} of 12 frames", "part1.h5")
    with h5py.File(mill.folder / "part1.h5", "w", **SWMR) as file:
        x = file.create_dataset("x", data=X[rows[1]][:2], **GROWS)
        file.swmr_mode = True
        x.flush()
        save(mill, "part2.h5", X[rows[2]])
        stops(mill, run, f"at {7 if interleaved else 6} of 12 frames")
        (mill.folder / "part2.h5").rename(mill.folder / "late.h5")
        running = mill.start(*run, "--follow", TIMEOUT)
        time.sleep(0.1)
        append(x, X[rows[1]][2:])
        time.sleep(0.1)
        (mill.folder / "late.h5").rename(mill.folder / "part2.h5")
        outcome = mill.finish(running)
    assert outcome.status == 0, str(outcome)
    assert_same(
        read_all(mill.folder / "out.h5")["y"],
        np.pad(X, [(0, 0), (0, 0), (0, 2)], constant_values=9),
    )


def test_a_virtual_master_without_an_end_starts_empty(mill):
    def space(rows):
        return h5py.h5s.create_simple((rows, 4, 6), (h5py.h5s.UNLIMITED, 4, 6))

    creation, target = h5py.h5p.create(h5py.h5p.DATASET_CREATE), space(0)
    target.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (6, 1, 1), (6, 4, 6))
    creation.set_virtual(target, b"part%b.h5", b"x", h5py.h5s.create_simple((6, 4, 6)))
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_UINT16, space(0), dcpl=creation)
    run = command(mill, FRAMES)
    stops(mill, run, "at 0 of 12 frames", "no file part0.h5")
    save(mill, "part0.h5", X[:6])
    stops(mill, run, "at 6 of 12 frames", "no file part1.h5")
    save(mill, "part1.h5", X[6:])
    gives(mill, run, X)


def test_frames_beyond_the_mappings_of_a_virtual_master_are_not_its_fill_value(mill):
    save(mill, "part.h5", X[:8])
    layout = h5py.VirtualLayout((8, 4, 6), X.dtype, maxshape=(None, 4, 6))
    layout[:8] = h5py.VirtualSource("part.h5", "x", (8, 4, 6))
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file.create_virtual_dataset("x", layout)
    mill.fail(*command(mill, FRAMES), status=1, mentions=["8 of 12 frames"])


def test_a_lack_of_memory_in_going_on_is_named(mill):
    """At each site of an allocation that a plain run does not have."""
    faulty, log = build_called("h5mill_faulty"), mill.folder / "calls.log"
    run = [*command(mill, GLOB), "--backend", "cpu", "--threads", 1]
    state, saved = mill.folder / "state", mill.folder / "saved"
    state.mkdir()
    run[run.index("out.h5")] = "state/out.h5"
    save(mill, "in_1.h5", X[:6])
    stops(mill, run)
    save(mill, "in_2.h5", X[6:])
    state.rename(saved)

    def launch(resumes, **how):
        shutil.rmtree(state, ignore_errors=True)
        shutil.copytree(saved, state, ignore=None if resumes else lambda _, names: names)
        log.write_text("")
        outcome = mill.launch(*run, program=faulty, env=fault(log=log, **how))
        return outcome, {site for kind, site in logged_calls(log) if kind == "allocation"}

    sites = launch(resumes=True)[1] - launch(resumes=False)[1]
    assert len(sites) > 5
    for site in thin(sorted(sites), 8):
        outcome, _ = launch(resumes=True, kind="allocation", site=site)
        if outcome.status == 0:
            assert_same(read_all(state / "out.h5")["y"], X)
        else:
            assert outcome.status in (1, 75) and "memory" in outcome.stderr, str(outcome)


def test_another_acquisition_is_not_resumed(mill):
    run = command(mill, GLOB)
    save(mill, "in_1.h5", X[:4])
    save(mill, "in_2.h5", X[4:8])
    stops(mill, run, "at 8 of 12 frames")
    assert mill.launch(*run).status == 75  # without --follow it goes on too, but does not wait
    save(mill, "in_2.h5", X[4:8] * 2)
    save(mill, "in_3.h5", X[8:])
    mill.fail(
        *run, "--follow", 1, status=2, mentions=["changed (the first 8 frames of the input x)"]
    )


def test_frames_without_follow_must_be_there_and_cut_off_the_rest(mill):
    save(mill, "in_1.h5", X[:8])
    mill.fail(*command(mill, GLOB), status=1, mentions=["8 of 12 frames", "--follow"])
    outcome = gives(mill, command(mill, GLOB | {"frames": 5}), X[:5], "--quiet")
    assert len(outcome.warnings) == 1 and "only the first 5" in outcome.warnings[0]


def test_check_warns_of_absent_frames_unless_they_will_be_waited_for(mill):
    save(mill, "in_1.h5", X[:8])
    job = command(mill, GLOB)[1]
    (warning,) = mill.succeed("check", job).warnings
    assert "8 of 12 frames" in warning
    assert not mill.succeed("check", job, "--follow", 5).warnings
    save(mill, "in_2.h5", X[8:])
    assert not mill.succeed("check", job).warnings


def test_a_signal_ends_the_wait_for_the_first_file(mill):
    running = mill.start(*command(mill, FRAMES), "--follow", "inf")
    assert "at 0 frames" in cause_of_wait(mill, running)
    running.terminate()
    assert mill.finish(running).status == 75


def test_what_cannot_be_followed_is_refused(mill):
    def refused(x, status, words):
        mill.fail(*command(mill, x), "--follow", 0.1, status=status, mentions=[words])

    save(mill, "in_1.h5", X[:4])
    refused("in_*.h5:/x", 2, "give the input 'frames'")
    refused(GLOB | {"frames": 2.5}, 2, "'frames' is a whole number")
    save(mill, "in_2.h5", X[4:].astype("i4"))
    refused(GLOB, 1, "in_2.h5:/x: its type int32")
    mill.save("in_2.h5", {"x": Stored(X[4:], {"scale_factor": 2})})
    refused(GLOB, 1, "in_2.h5:/x: its units, packing")
    with h5py.File(mill.folder / "in.h5", "w", **SWMR) as file:
        file.create_dataset("x", (0, 4, 6), X.dtype, **GROWS)
        file.swmr_mode = True
        refused("in.h5:/x", 1, "give the input 'frames'")
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file["/entry/instrument/detector/detectorSpecific/nimages"] = 3
        file["/entry/data/data_000001"] = h5py.ExternalLink("in_1.h5", "/x")
    refused("in.h5:/entry/data/data_*", 1, "announces 3 frames")


@pytest.mark.parametrize("first, second", [(["--follow", 1], []), ([], ["--follow", 1])])
def test_a_finished_output_is_complete_with_or_without_follow(mill, first, second):
    save(mill, "in_1.h5", X[:4])
    save(mill, "in_2.h5", X[4:])
    run = command(mill, GLOB)
    mill.succeed(*run, *first)
    made = (mill.folder / "out.h5").stat().st_mtime_ns
    mill.succeed(*run, *second)
    assert (mill.folder / "out.h5").stat().st_mtime_ns == made
    save(mill, "in_2.h5", X[4:] * 2)
    mill.fail(*run, *second, status=2, mentions=["the inputs have changed"])


def test_small_frames_are_not_all_one_batch(mill):
    x = counts((640, 4, 6))
    save(mill, "in.h5", x, chunks=(1, 4, 6))
    job = {"inputs": {"x": "in.h5:/x"}}
    outcome = mill.expect(job, {"sum(x, axis=0)": x.sum(axis=0)}, "--follow", 1)
    assert outcome.report["ranks"][0]["batches"] >= 32


def test_a_dataset_that_could_go_on_is_warned_of(mill):
    save(mill, "in.h5", X, **GROWS)
    os.utime(mill.folder / "in.h5", (0, 0))
    assert "could grow further" in gives(mill, command(mill, "in.h5:/x"), X).warnings[0]
