"""The writer acts while the run is stopped in front of one of its reads, for each read in turn."""

import os
import signal
import time

import h5py
import numpy as np
import pytest
from compare import assert_same
from harness import TIMEOUT, read_all, thin
from samples import counts
from trial import build_called, fault

X = counts((12, 4, 6)) + np.uint16(1)
GROWS = {"maxshape": (None, 4, 6), "chunks": (1, 4, 6)}
# The second file is compared with the first when it joins, and only HDF5 can decode the mask.
JOB = {
    "inputs": {"x": {"file": "in_*.h5", "dataset": "/x", "frames": 12}, "mask": "in_2.h5:/mask"},
    "datasets": {"/y": "x * mask", "/same": "x"},
    "copy": ["in_2.h5:/title"],
}


def start(mill, job, seconds, **faults):
    for path in mill.folder.glob("*out.h5*"):
        path.unlink()
    run = ["run", job, "-o", "out.h5", "--batch", 4, "--no-sync", "--backend", "cpu"]
    faulty = build_called("h5mill_faulty")
    follow = ["--follow", seconds] if seconds else []
    return mill.start(*run, *follow, program=faulty, env=fault(**faults))


def count_reads(mill, job):
    """Those of a run that does not wait."""
    mill.finish(start(mill, job, 1e-6, log="calls"))
    return (mill.folder / "calls").read_text().count("read ")


def stop_at_read(mill, job, number, seconds=TIMEOUT):
    """Returns the process once it has stopped, or ended."""
    running = start(mill, job, seconds, kind="read", at=number, effect="stop")
    os.waitid(os.P_PID, running.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    return running


def go_on(mill, running):
    running.send_signal(signal.SIGCONT)
    return mill.finish(running)


class Writer:
    """Writes 6 frames, and with `finish` the rest."""

    def __init__(self, folder, swmr):
        with h5py.File(folder / "in_1.h5", "w") as file:
            file.create_dataset("x", data=X[:2]).attrs["units"] = "counts"
        self.path = folder / "in_2.h5"
        self.file = h5py.File(self.path, "w", libver=("v110", "v110") if swmr else None)
        self.file["title"] = "a scan"
        self.file.create_dataset("mask", data=X[0], scaleoffset=0)
        self.file.create_dataset("x", data=X[2:6], **GROWS).attrs["units"] = "counts"
        if swmr:
            self.file.swmr_mode = True
            self.file.flush()
        else:
            self.file.close()

    def finish(self):
        with self.file or h5py.File(self.path, "a") as file:
            file["x"].resize(10, axis=0)
            file["x"][4:] = X[6:]
            for number in range(0 if file.swmr_mode else 12):  # so many that the group's heap moves
                file[f"monitor {number}"] = number


def assert_right(mill, outcome):
    assert outcome.status == 0 and not outcome.warnings, str(outcome)
    assert_same(read_all(mill.folder / "out.h5")["y"], X * X[0])


@pytest.mark.parametrize("swmr", [True, False], ids=["swmr", "reopening"])
def test_the_writer_may_finish_at_any_moment(mill, swmr):
    job = mill.job_file(JOB)
    writer = Writer(mill.folder, swmr)
    reads = count_reads(mill, job)
    writer.finish()
    assert reads > 50
    for number in thin(range(1, reads + 1), 11):
        writer = Writer(mill.folder, swmr)
        running = stop_at_read(mill, job, number)
        writer.finish()
        assert_right(mill, go_on(mill, running))


def test_a_run_that_was_suspended_in_a_poll_looks_again(mill):
    job, writer, seconds = mill.job_file(JOB), Writer(mill.folder, swmr=True), 1
    reads = count_reads(mill, job)
    begin = time.monotonic()
    running = stop_at_read(mill, job, reads + 30, seconds)
    is_in_time = time.monotonic() - begin < seconds
    writer.finish()
    if not is_in_time:
        pytest.skip("this host is so slow that the run may rightly have given up")
    time.sleep(seconds)
    assert_right(mill, go_on(mill, running))


@pytest.mark.parametrize(
    "seconds", thin([TIMEOUT, None]), ids=lambda it: "follow" if it else "plain"
)
def test_a_copy_is_not_of_two_versions_of_its_file(mill, seconds):
    inputs = mill.save("in.h5", {"x": X})
    job = mill.job_file({"inputs": inputs, "datasets": {"/y": "x"}, "copy": ["log.h5:/log"]})
    mill.save("log.h5", {"log/a": [0], "log/b": [0]})
    refusals = 0
    for number in range(count_reads(mill, job), 0, -1):
        os.utime(mill.folder / "log.h5", (0, 0))
        running = stop_at_read(mill, job, number, seconds)
        with h5py.File(mill.folder / "log.h5", "a") as file:
            file["log/a"][0] = file["log/b"][0] = number
        outcome = go_on(mill, running)
        if outcome.status == 0:
            found = read_all(mill.folder / "out.h5")
            assert found["log/a"] == found["log/b"]
            if refusals:  # all earlier reads come before the copy
                return
        else:
            assert "log.h5 has changed while it was being read" in outcome.stderr, str(outcome)
            refusals += 1
    pytest.fail("no change was refused")
