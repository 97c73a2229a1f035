"""A followed run gives the bits of one on the finished files, whatever happens to either side."""

import importlib.util
import multiprocessing
import os
import signal
import time

import h5py
import numpy as np
import pytest
from compare import assert_same, assert_same_bits
from harness import QUICK, ROOT, TIMEOUT, read_all

specification = importlib.util.spec_from_file_location("detector", ROOT / "jobs/demo/detector.py")
detector = importlib.util.module_from_spec(specification)
specification.loader.exec_module(detector)

FRAMES, SHAPE, SEED = 60, (24, 32), int(os.environ.get("H5MILL_SEED", "1"))
INPUTS = {
    "swmr": {"file": "run.h5", "dataset": "/entry/data/data", "frames": FRAMES},
    "presized": "run.h5:/entry/data/data",
    "master": "run.h5:/entry/data/data_*",
}
DATASETS = {
    "mean": "mean(x * 0.1, axis=0)",
    "lit": "count_nonzero(x > 5, axis=(1, 2))",
    "steps": {
        "expr": "int32(x[1:]) - x[:-1]",
        "compression": "bitshuffle-lz4",
        "chunks": [1, *SHAPE],
    },
}


def start_writer(mill, writer, random, dies_at=None):
    pauses = random.exponential(0.02, FRAMES) * (random.random(FRAMES) < 0.2)

    def before_frame(number):
        time.sleep(pauses[number])
        if number == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    settings = {"rate": np.inf, "shape": SHAPE, "compression": "bitshuffle-lz4", "per_file": 7}
    process = multiprocessing.get_context("fork").Process(
        target=detector.acquire,
        args=(mill.folder / "run.h5", writer, FRAMES),
        kwargs=settings | {"before_frame": before_frame},
    )
    process.start()
    return process


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("ranks", [1] if QUICK else [1, 3])
@pytest.mark.parametrize("writer", INPUTS)
def test_pauses_and_kills_of_both_sides(mill, writer, ranks):
    random = np.random.default_rng([SEED, ranks, len(writer)])
    job = mill.job_file({"inputs": {"x": INPUTS[writer]}, "datasets": DATASETS})
    run = ["run", job, "-o", "out.h5", "--batch", 3, "--resume", "--no-sync", "--report", "r.json"]
    dies_at = int(random.integers(20, 50))

    running = mill.start(
        *run, "--follow", TIMEOUT, ranks=ranks, env={"H5MILL_CHECKPOINT_SECONDS": "0.05"}
    )
    writing = start_writer(mill, writer, random, dies_at)
    while not (mill.folder / ".out.h5.journal").exists():
        assert running.poll() is None, str(mill.finish(running))
        time.sleep(0.01)
    time.sleep(random.uniform(0, 0.1))
    mill.kill(running)
    writing.join()

    stopped = mill.launch(*run, "--follow", 0.2, ranks=ranks)
    there = dies_at // 7 * 7 if writer == "master" else dies_at
    assert stopped.status == 75 and f"at {there} of {FRAMES} frames" in stopped.stderr, str(stopped)
    assert not (mill.folder / "out.h5").exists()

    for path in mill.folder.glob("run*.h5"):
        path.unlink()
    running = mill.start(*run, "--follow", TIMEOUT, ranks=ranks)
    start_writer(mill, writer, random).join()
    finished = mill.finish(running)
    assert finished.status == 0 and not finished.warnings, str(finished)
    assert "resuming" in finished.stderr and "starts again" not in finished.stderr, str(finished)

    images, order = detector.simulate(FRAMES, SHAPE, 0)
    x, found = images[order], read_all(mill.folder / "out.h5")
    assert_same_bits(found, mill.run(mill.folder / job).data)
    assert_same(found["steps"], x[1:].astype("i4") - x[:-1])
    assert_same(found["lit"], np.count_nonzero(x > 5, axis=(1, 2)))
    with h5py.File(mill.folder / "out.h5") as file:
        assert len(file.attrs["h5mill_inputs"]) == (9 if writer == "master" else 1)
