"""Follows the simulated detector with jobs/live_hits.yaml, and checks the output.

    python tests/bench/follow.py [WRITER]... [--rate N] [--seconds N] [--backend cpu] [--ranks N]

It gives the time from the last frame to the output's appearance, and how far each snapshot lagged
behind the detector. The frames are 2162 x 2068, compressed by bitshuffle-LZ4.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from bench import HERE, PROGRAM

JOBS = HERE.parent.parent / "jobs"
sys.path.insert(0, str(JOBS / "demo"))

import detector  # noqa: E402

SHAPE = (2162, 2068)


def write(path, writer, frames, rate, times):
    def note_time(number):
        times[number] = time.time()

    per_file = max(1, round(rate / 4))
    detector.acquire(path, writer, frames, rate, SHAPE, "bitshuffle-lz4", 0, per_file, note_time)
    times[frames] = time.time()


def watch(folder, running, times):
    """When the output appeared, and the age of the last frame of each snapshot when that did."""
    lags, seen = [], None
    while not (folder / "out.h5").exists():
        assert running.poll() in (None, 0)
        live = folder / "live.h5"
        if live.exists() and live.stat().st_ino != seen:
            now, seen = time.time(), live.stat().st_ino
            with h5py.File(live) as file:
                lags.append(now - times[max(int(file.attrs["frames_done"]) - 1, 0)])
        time.sleep(0.002)
    return time.time(), lags


def check(path, frames):
    images, order = detector.simulate(frames, SHAPE, 0)
    lit = np.count_nonzero(images >= 10, axis=(1, 2))
    weights = np.bincount(order, minlength=len(images)) * (lit >= 20)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["lit_pixels"], lit[order])
        np.testing.assert_array_equal(file["hits/sum"], np.einsum("i,ijk", weights, images))


def measure(folder, writer, arguments):
    frames = round(arguments.rate * arguments.seconds)
    command = ["mpirun", "--oversubscribe", "-n", arguments.ranks, PROGRAM, "run"]
    command += [
        JOBS / "live_hits.yaml",
        "--set",
        f"run={folder}/run.h5",
        "--set",
        f"count={frames}",
    ]
    command += ["--set", "frames_at=/entry/data/data" + "_*" * (writer == "master")]
    command += ["-o", folder / "out.h5", "--follow", 60, "--snapshot", folder / "live.h5"]
    command += ["--backend", arguments.backend, "--quiet"]
    running = subprocess.Popen([str(word) for word in command])
    times = multiprocessing.RawArray("d", frames + 1)
    writing = multiprocessing.get_context("fork").Process(
        target=write, args=(folder / "run.h5", writer, frames, arguments.rate, times)
    )
    writing.start()
    complete, lags = watch(folder, running, times)
    writing.join()
    assert running.wait() == 0
    check(folder / "out.h5", frames)
    rate = (frames - 1) / (times[frames - 1] - times[0])
    print(
        f"{writer}: {frames} frames at {rate:.0f} a second; the output was complete "
        f"{complete - times[frames - 1]:.2f} s after the last; snapshots lagged by",
        *[f"{lag:.2f}" for lag in lags],
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("writers", nargs="*", metavar="WRITER", help="swmr, presized or master")
    parser.add_argument("--rate", type=float, default=2000, help="frames a second")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--folder", help="for the files")
    arguments = parser.parse_args()
    for writer in arguments.writers or ["swmr", "presized", "master"]:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            measure(Path(folder), writer, arguments)


if __name__ == "__main__":
    main()
