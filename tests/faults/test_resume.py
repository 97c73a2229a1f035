"""--resume, signals, the lock on an output, and the check for disk space.

Most runs here are stopped at a chosen row by a damaged chunk of an input. The chunk is then mended
and the file's time put back, so that the resume finds the inputs unchanged.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import tarfile
import time

import h5py
import numpy as np
import pytest
from compare import assert_same
from harness import ROOT, Stored, backend, memory, read_all, thin
from reference import blobs
from samples import counts
from scipy import ndimage
from trial import CHECKPOINT_ALWAYS, NOTING_PIDS, await_file, flip, running

# Whole numbers, so that NumPy's sums are exact too. Their size varies, as do the exponent bins.
X = (
    np.random.default_rng(5).integers(-99, 99, (24, 6, 8))
    * 2.0 ** (np.arange(24) * 7 % 30)[:, None, None]
)
LATE = np.arange(X.size, dtype="int32").reshape(X.shape)
KEEP = X[:, 0, 0] > -X[:, 0, 1]
DATASETS = {
    "plain": ("x * 2", X * 2),
    "packed": ({"expr": "x + 1", "compression": "bitshuffle-lz4", "chunks": [1, 6, 8]}, X + 1),
    "tiled": ({"expr": "-x", "chunks": [2, 4, 5]}, -X),
    "turned": ("transpose(x, (1, 0, 2))", X.transpose(1, 0, 2)),
    "total": ("sum(x, axis=0)", X.sum(axis=0)),
    "where": ("argmin(x, axis=0)", X.argmin(axis=0)),
    "second": ("x - max(x, axis=0) + late", X - X.max(axis=0) + LATE),
    "picked": ({"expr": "x[keep]", "compression": "zstd", "chunks": [1, 6, 8]}, X[KEEP]),
}
ENDLESS = {"datasets": {"/y": "sum(sin(arange(10 ** 13)))"}}


class Scene:
    """A job with its inputs, always aimed at out.h5."""

    def __init__(self, mill, datasets=DATASETS, **arrays):
        self.mill, self.datasets = mill, datasets
        self.input, self.journal = mill.folder / "in.h5", mill.folder / ".out.h5.journal"
        stored = {
            name: Stored(array, chunks=(1, *array.shape[1:]), fletcher32=True)
            for name, array in (arrays or {"x": X, "late": LATE}).items()
        }
        self.job = {
            "inputs": mill.save("in.h5", stored),
            "let": {} if arrays else {"keep": "x[:, 0, 0] > -x[:, 0, 1]"},
            "datasets": {name: pair[0] for name, pair in datasets.items()},
        }
        self.call = ["run", mill.job_file(self.job), "-o", "out.h5"]
        self.before = mill.files()

    @contextlib.contextmanager
    def damaged(self, name, row):
        with h5py.File(self.input) as file:
            corner = (row,) + (0,) * (file[name].ndim - 1)
            place = file[name].id.get_chunk_info_by_coord(corner).byte_offset
        flip(self.input, place)
        yield
        flip(self.input, place)

    def stop_at(self, name, row, *options, ranks=1):
        with self.damaged(name, row):
            outcome = self.mill.launch(
                *self.call, "--batch", 2, *options, ranks=ranks, env=CHECKPOINT_ALWAYS
            )
        assert outcome.status == 1 and "--resume" in outcome.stderr, str(outcome)
        assert self.journal.exists()

    def finish(self, *options, ranks=1):
        """Checks the output, and that nothing else is left."""
        outcome = self.mill.succeed(*self.call, "--report", "report.json", *options, ranks=ranks)
        outcome.report = json.loads((self.mill.folder / "report.json").read_text())
        data = read_all(self.mill.folder / "out.h5")
        for name, (_, expected) in self.datasets.items():
            assert_same(data[name], expected)
        with h5py.File(self.mill.folder / "out.h5") as file:
            virtual = [item for item in file.values() if item.is_virtual]
            shards = {source.file_name for item in virtual for source in item.virtual_sources()}
        assert self.mill.files() == self.before | {"out.h5", "report.json"} | shards
        return outcome

    def hidden(self, pattern):
        return sorted(self.mill.folder.glob(f".out.h5.{pattern}"))


def streaming(mill):
    return Scene(mill, {name: DATASETS[name] for name in list(DATASETS)[:6]})


@pytest.mark.parametrize("options", [(), ("--shards",), ("--no-sync",), ("--shards", "--no-sync")])
def test_stops_in_every_pass_with_changing_ranks(mill, options):
    scene = Scene(mill)
    scene.stop_at("x", 7, *options, ranks=3)
    scene.stop_at("late", 19, "--resume", *options)
    outcome = scene.finish("--resume", *options, ranks=2)
    assert "resuming" in outcome.stderr and "again" not in outcome.stderr, str(outcome)


def test_complex_results_and_sums_resume(mill):
    z = X + 1j * X[::-1]
    datasets = {
        "packed": ({"expr": "conj(z)", "compression": "zstd", "chunks": [1, 6, 8]}, z.conj()),
        "second": ("complex64(z - sum(z, axis=0) + late)", np.complex64(z - z.sum(axis=0) + LATE)),
    }
    scene = Scene(mill, datasets, z=z, late=LATE)
    scene.stop_at("z", 7, ranks=2)
    scene.stop_at("late", 19, "--resume")
    assert "resuming" in scene.finish("--resume").stderr


def test_matrix_products_resume(mill):
    x = np.random.default_rng(5).integers(-9, 9, (24, 2048, 8)).astype("float64")
    tall = x.reshape(-1, 8)
    datasets = {
        "gram": ("x.reshape(-1, 8).T @ x.reshape(-1, 8)", tall.T @ tall),
        "each": ("x @ late[0].T", x @ LATE[0].T),
    }
    scene = Scene(mill, datasets, x=x, late=LATE)
    scene.stop_at("x", 19, ranks=2)
    assert "resuming" in scene.finish("--resume").stderr


@pytest.mark.parametrize("options", thin([("--no-sync", *memory("3M")), ()]))
def test_lists_resume_in_both_of_their_passes(mill, options):
    """Only the second pass reads `late`. With little memory the lists lie in scratch files."""
    x, late = counts((24, 64, 80)), counts((24, 64, 80), seed=1) + 1
    datasets = {
        "table": ("blobs(late, x > 4)", blobs(late, x > 4)),
        "values": ("late[x > 1]", late[x > 1]),
        "places": ("argwhere(x > 1)", np.argwhere(x > 1)),
    }
    scene = Scene(mill, datasets, x=x, late=late)
    scene.stop_at("x", 9, *options, ranks=2)
    scene.stop_at("late", 21, "--resume", *options)
    with scene.damaged("late", 0):
        outcome = scene.finish("--resume", *options, ranks=3)
    assert "resuming" in outcome.stderr and "again" not in outcome.stderr, str(outcome)
    assert ("scratch" in [kept["in"] for kept in outcome.report["keeps"]]) == bool(options)


def test_saved_work_is_not_done_again(mill):
    scene = streaming(mill)
    scene.stop_at("x", 18)
    with scene.damaged("x", 17), scene.damaged("x", 0):
        assert scene.finish("--resume").report["bytes_decoded"] == X[18:].nbytes


@pytest.mark.parametrize("options", thin([(), ("--no-sync",)]))
def test_a_scratch_file_is_continued(mill, options):
    x = np.arange(40 * 300 * 100, dtype="int64").reshape(40, 300, 100) % 1009
    turned = x.reshape(120, 10000).T + x.reshape(10000, 120)
    text = "transpose(x.reshape(120, 10000)) + x.reshape(10000, 120)"
    scene = Scene(mill, {"y": (text, turned)}, x=x)
    options = (*options, "--host-memory", "4M", "--device-memory", "4M")
    assert "scratch file" in mill.succeed("check", *scene.call[1:], *options).stdout
    scene.stop_at("x", 15, *options, ranks=2)
    assert scene.hidden("*.array*")
    with scene.damaged("x", 0):
        scene.finish("--resume", *options)


# An array is large above a sixteenth of the host's memory.
PLACES = {
    "device": ("--host-memory", "48M", "--device-memory", "24M", "--streams", 1),
    "device and memory": ("--host-memory", "48M", "--device-memory", "3M"),
    "scratch": ("--host-memory", "7M", "--device-memory", "3M"),
}


def reslicing(mill):
    """The first pass has a dataset, a reduction and an intermediate of 10 MiB, which the last pass
    reads along with `late`."""
    x = np.random.default_rng(6).integers(0, 1000, (80, 128, 128))
    late = np.arange(128).reshape(128, 1, 1)
    text = "sort(sort(sort(x, axis=1), axis=2), axis=0).transpose(1, 0, 2) + late"
    resliced = np.sort(np.sort(np.sort(x, 1), 2), 0).transpose(1, 0, 2) + late
    datasets = {"first": ("x * 2", x * 2), "total": ("sum(x, axis=0)", x.sum(axis=0))}
    return Scene(mill, datasets | {"second": (text, resliced)}, x=x, late=late)


def place_of_largest(outcome):
    return max(outcome.report["keeps"], key=lambda kept: kept["bytes"])["in"]


@pytest.mark.parametrize(
    ("place", "ranks", "new_ranks", "new_place"),
    thin(
        [
            ("device", 1, 3, "device"),
            ("device and memory", 2, 1, "device and memory"),
            ("device and memory", 1, 3, "device and memory"),
            ("device and memory", 3, 1, "scratch"),
        ],
        2,
    ),
)
def test_a_held_array_is_computed_again_and_tiles_are_kept(
    mill, place, ranks, new_ranks, new_place
):
    scene = reslicing(mill)
    options = PLACES[place]
    scene.stop_at("x", 59, *options, ranks=ranks)
    scene.stop_at("late", 127, "--resume", *options, ranks=ranks)
    assert all(path.stat().st_size < 1 << 20 for path in scene.hidden("*.array*"))
    with scene.damaged("late", 0):
        outcome = scene.finish("--resume", *PLACES[new_place], ranks=new_ranks)
    assert "again" not in outcome.stderr and place_of_largest(outcome) == new_place
    assert outcome.report["bytes_written"] < scene.datasets["second"][1].nbytes


def test_a_costly_value_is_kept_across_stops_in_both_passes(mill):
    x = np.random.default_rng(6).integers(0, 1000, (32, 64, 64))
    late = np.arange(32).reshape(32, 1, 1)
    text, v = "median_filter(x, (1, 15, 15))", ndimage.median_filter(x, (1, 15, 15))
    datasets = {"v": (text, v), "rest": (f"{text} - min({text}) + late", v - v.min() + late)}
    scene = Scene(mill, datasets, x=x, late=late)
    scene.stop_at("x", 19, *memory("12M"))
    scene.stop_at("late", 27, "--resume", *memory("12M"), ranks=2)
    outcome = scene.finish("--resume", *memory("12M"))
    assert "again" not in outcome.stderr and place_of_largest(outcome) == "device"


def test_a_saved_scratch_file_is_used_although_memory_is_free(mill):
    scene = reslicing(mill)
    scene.stop_at("late", 127, *PLACES["scratch"])
    with scene.damaged("x", 0), scene.damaged("late", 0):
        assert place_of_largest(scene.finish("--resume")) == "scratch"


def test_another_plan_costs_only_the_unfinished_pass(mill):
    scene = Scene(mill)
    scene.stop_at("late", 19)
    outcome = scene.finish("--resume", "--batch", 6)
    assert "starts again" in outcome.stderr
    assert outcome.report["bytes_written"] < 2 * X.nbytes


def test_less_memory_than_the_old_plan_needs(mill):
    x = np.arange(16 * 256 * 256, dtype="int64").reshape(16, 256, 256)
    scene = Scene(mill, {"y": ("x + 1", x + 1)}, x=x)
    scene.stop_at("x", 9)
    assert "starts again" in scene.finish("--resume", "--host-memory", "6M").stderr


def test_nothing_to_resume_and_nothing_left_to_do(mill):
    scene = streaming(mill)
    assert scene.finish("--resume").report["bytes_read"] > 0
    contents = (mill.folder / "out.h5").read_bytes()
    assert scene.finish("--resume", ranks=2).report["bytes_read"] == 0
    assert (mill.folder / "out.h5").read_bytes() == contents

    os.utime(scene.input, (1, 1))
    mill.fail(*scene.call, "--resume", status=2, mentions=["inputs have changed", "--overwrite"])
    assert scene.finish("--resume", "--overwrite").report["bytes_read"] > 0


def test_changes_are_refused_and_the_state_stays(mill):
    scene = streaming(mill)
    scene.stop_at("x", 9)
    other = mill.job_file(scene.job | {"datasets": scene.job["datasets"] | {"plain": "x * 3"}})
    scene.before.add(other)
    mill.fail("run", other, "-o", "out.h5", "--resume", status=2, mentions=["job", "/plain"])

    facts = scene.input.stat()
    os.utime(scene.input, ns=(facts.st_atime_ns, facts.st_mtime_ns + 10**9))
    mill.fail(*scene.call, "--resume", status=2, mentions=["inputs have changed", "in.h5"])
    os.utime(scene.input, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert "resuming" in scene.finish("--resume").stderr


def test_a_changed_source_of_a_virtual_dataset_is_noticed(mill):
    mill.save("part.h5", {"x": X})
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "x", X.shape)
    with h5py.File(mill.folder / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    call = ["eval", "x + 1", "x=all.h5:/x", "-o", "out.h5:/y", "--resume"]
    mill.succeed(*call)
    os.utime(mill.folder / "part.h5", (1, 1))
    mill.fail(*call, status=2, mentions=["inputs have changed"])


def test_a_raw_file_counts_as_an_input(mill):
    mill.save("in.h5", {"x": Stored(X, external=[(str(mill.folder / "raw.bin"), 0, X.nbytes)])})
    call = ["eval", "x + 1", "x=in.h5:/x", "-o"]
    mill.fail(*call, "raw.bin:/y", "--overwrite", status=2, mentions=["never written"])
    mill.succeed(*call, "out.h5:/y")
    os.utime(mill.folder / "raw.bin", (1, 1))
    mill.fail(*call, "out.h5:/y", "--resume", status=2, mentions=["inputs have changed"])


def test_a_run_without_resume_clears_the_state(mill):
    scene = Scene(mill)
    scene.stop_at("late", 19, "--shards", ranks=2)
    assert "afresh" in scene.finish().stderr


def test_a_journal_left_behind_a_finished_output_costs_no_shards(mill):
    scene = streaming(mill)
    scene.stop_at("x", 9, "--shards")
    journal = scene.journal.read_bytes()
    scene.finish("--shards", "--resume")
    scene.journal.write_bytes(journal)
    assert scene.finish("--shards", "--resume").report["bytes_read"] == 0


@pytest.mark.parametrize("shards", [(), ("--shards",)])
def test_unsynced_data_is_checked(mill, shards):
    scene = Scene(mill)
    scene.stop_at("late", 19, "--no-sync", *shards)
    for path in [*scene.hidden("*.partial"), *mill.folder.glob("out.h5.shard-*")]:
        if path.stat().st_size > 4100:
            flip(path, 4100)
    assert "computed again" in scene.finish("--resume", *shards, ranks=2).stderr


HARM = {
    "torn journal": lambda scene: os.truncate(scene.journal, scene.journal.stat().st_size - 11),
    "ruined journal": lambda scene: flip(scene.journal, 40),
    "lost data": lambda scene: scene.hidden("*.partial")[0].unlink(),
    "short data": lambda scene: os.truncate(scene.hidden("*.partial")[0], 5000),
    "wrong sums": lambda scene: [flip(path, 3) for path in scene.hidden("*.array*")],
    "lost sums": lambda scene: [path.unlink() for path in scene.hidden("*.array*")],
}


@pytest.mark.parametrize("harm", HARM)
def test_a_damaged_state_gives_the_right_result(mill, harm):
    scene = streaming(mill)
    scene.stop_at("x", 15)
    HARM[harm](scene)
    scene.finish("--resume")


def test_a_later_release_s_journal_is_refused(mill):
    scene = streaming(mill)
    scene.stop_at("x", 9)
    flip(scene.journal, 8)
    mill.fail(*scene.call, "--resume", status=2, mentions=["later release"])


@pytest.mark.parametrize("options", [(), ("--batch", 3)])
@pytest.mark.parametrize("name", ["plain", "shards"])
def test_a_state_of_version_1_resumes(mill, name, options):
    """The sample stopped in its last pass. `early` and `packed` were finished, and their input has
    been damaged since, so only the saved copies can give them, under whatever plan."""
    with tarfile.open(ROOT / "tests" / "states" / f"version1_{name}.tar.gz") as archive:
        for member in archive:
            with open(mill.folder / member.name, "wb") as file:
                shutil.copyfileobj(archive.extractfile(member), file)
    os.utime(mill.folder / "in.h5", (10**9, 10**9))
    options += ("--shards",) if name == "shards" else ()
    mill.succeed("run", "job.yaml", "--resume", "--backend", "cpu", *options)
    x = np.arange(48).reshape(8, 6)
    data = read_all(mill.folder / "out.h5")
    assert_same(data["early"], 5 * x + 1)
    assert_same(data["packed"], -5 * x)
    assert_same(data["second"], x - x.max(axis=0) + 3 * x)
    assert not list(mill.folder.glob(".*"))


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_stops(mill, number):
    job = mill.job_file(ENDLESS)
    never = {"H5MILL_CHECKPOINT_SECONDS": "1e6"}
    audible = ["env", "--default-signal=INT"]
    with running(mill, "run", job, "-o", "out.h5", env=never, prefix=audible) as process:
        await_file(process, mill.folder / ".out.h5.lock")
        process.send_signal(number)
        outcome = mill.finish(process)
    assert outcome.status == 75, str(outcome)
    assert number.name in outcome.stderr and outcome.stderr.rstrip().endswith(" --resume")
    assert (mill.folder / ".out.h5.journal").exists()
    assert not {"out.h5", ".out.h5.lock"} & mill.files()


def test_a_signal_to_one_rank_stops_all(mill):
    job = mill.job_file(ENDLESS)
    never = {"H5MILL_CHECKPOINT_SECONDS": "1e6"}
    with running(
        mill, "run", job, "-o", "out.h5", ranks=3, env=never, prefix=NOTING_PIDS
    ) as process:
        await_file(process, mill.folder / ".out.h5.lock")
        os.kill(int((mill.folder / "pid2").read_text()), signal.SIGUSR1)
        outcome = mill.finish(process)
    assert outcome.status == 75 and outcome.stderr.count("stopped on") == 1, str(outcome)


def test_an_input_that_changes_during_the_run_ends_it(mill):
    inputs = mill.save("in.h5", {"x": 1.0})
    job = mill.job_file({"inputs": inputs, "datasets": {"/y": "sum(x * arange(10 ** 13))"}})
    with running(mill, "run", job, "-o", "out.h5", env=CHECKPOINT_ALWAYS) as process:
        await_file(process, mill.folder / ".out.h5.journal")
        with h5py.File(mill.folder / "in.h5", "r+") as file:
            file["x"][()], file["more"] = 2.0, X
        outcome = mill.finish(process)
    assert outcome.status == 1 and "in.h5 has changed" in outcome.stderr, str(outcome)


def test_a_second_run_is_refused_until_the_first_is_dead(mill):
    scene, endless = streaming(mill), mill.job_file(ENDLESS)
    scene.before.add(endless)
    with running(mill, "run", endless, "-o", "out.h5", env=CHECKPOINT_ALWAYS) as process:
        await_file(process, scene.journal)
        outcome = mill.launch(*scene.call, "--overwrite")
        assert outcome.status == 2 and "another run" in outcome.stderr, str(outcome)
        assert process.poll() is None and scene.hidden("*.partial")
        process.kill()
        mill.finish(process)
    scene.finish()


def test_a_holder_on_another_host_is_known_by_its_beat(mill):
    scene, lock = streaming(mill), mill.folder / ".out.h5.lock"
    lock.write_text("process 7 on elsewhere\nanother/1 5\n0\n")
    with running(mill, *scene.call) as process:
        while process.poll() is None:
            with open(lock, "a") as file:
                file.write("1")
            time.sleep(0.1)
        outcome = mill.finish(process)
    assert outcome.status == 2 and "process 7 on elsewhere" in outcome.stderr, str(outcome)
    with open(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert file.readline() == "process 7 on elsewhere\n"


def test_an_output_larger_than_the_disk_is_refused_at_once(mill):
    count = shutil.disk_usage(mill.folder).total // 4
    mill.run_fails({"datasets": {"/y": f"arange({count})"}}, status=1, mentions=["disk space"])


def test_a_resume_keeps_to_its_back_end(mill, gpu):
    scene = streaming(mill)
    scene.stop_at("x", 9)
    mill.fail(*scene.call, "--resume", "--backend", "cpu", status=2, mentions=[backend()])
