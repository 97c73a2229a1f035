"""Launches h5mill for the end-to-end tests.

H5MILL               the program (build/h5mill)
H5MILL_TEST_BACKEND  cuda or cpu (cuda where there is a GPU)
H5MILL_TEST_WRAPPER  a command to put in front of the program, such as compute-sanitizer
H5MILL_TEST_NVRTC    0: without a GPU, do not compile the CUDA kernels of every job (much faster)
H5MILL_TEST_CACHE    a cache of compiled kernels to share with other runs of pytest
H5MILL_QUICK         1: thin out the slow cases
H5MILL_CORPUS        a folder of public files (../shared/corpus)
"""

import functools
import json
import os
import shlex
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers the filters with h5py)
import numpy as np
import pytest
import reference
from compare import difference, strictness

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("H5MILL", ROOT / "build" / "h5mill")).resolve()
CORPUS = Path(os.environ.get("H5MILL_CORPUS", ROOT.parent / "shared" / "corpus")).resolve()
WRAPPER = shlex.split(os.environ.get("H5MILL_TEST_WRAPPER", ""))
QUICK = os.environ.get("H5MILL_QUICK") == "1"
NVRTC = os.environ.get("H5MILL_TEST_NVRTC") != "0"
TIMEOUT = 600 if WRAPPER or QUICK else 180

MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Probing for a fabric takes longer than most of these jobs.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_btl": "self,vader",
    # So does hwloc's search for PCI devices and displays.
    "HWLOC_COMPONENTS": "-linuxio",
    "HWLOC_PLUGINS_PATH": "/dev/null",
    # Otherwise mpirun sleeps for seconds after a rank has failed.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def _ask(*arguments):
    return subprocess.run(
        [PROGRAM, *arguments],
        env=MPI_SETTINGS | dict(os.environ),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


@functools.cache
def has_cuda():
    return "cuda" in _ask("--version").stdout


@functools.cache
def backend():
    if named := os.environ.get("H5MILL_TEST_BACKEND"):
        return named
    return "cuda" if _ask("devices", "--backend", "cuda").returncode == 0 else "cpu"


def corpus_file(name):
    if not (CORPUS / name).exists():
        pytest.skip(f"the corpus lacks {name}")
    return CORPUS / name


def plan(mill, job, *options, backend=None, **how):
    """The steps that `check` gives, by default for the back end under test."""
    chosen = backend or os.environ["H5MILL_TEST_BACKEND"]
    call = ["check", mill.job_file(job), "-o", "unused.h5", "--backend", chosen]
    return json.loads(mill.succeed(*call, "--json", *options, **how).stdout)["steps"]


def memory(size):
    return ("--host-memory", size, "--device-memory", size)


def thin(cases, step=3):
    """All the cases, or every few in a quick run."""
    return list(cases)[:: step if QUICK else 1]


class Stored:
    """An array with its attributes and the arguments for h5py's create_dataset."""

    def __init__(self, array, attrs=None, **storage):
        self.array, self.attrs, self.storage = array, attrs or {}, storage


def plain(value):
    return value.array if isinstance(value, Stored) else value


def read_all(path):
    """Every dataset of a file, by its path without the leading slash."""
    found = {}

    def visit(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = np.asarray(item[()])

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


@dataclass
class Outcome:
    command: str
    status: int
    stdout: str
    stderr: str
    output: Path | None = None
    report: dict = field(default_factory=dict)

    @functools.cached_property
    def data(self):
        return read_all(self.output)

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("h5mill: warning")]

    def __str__(self):
        return f"{self.command}\nstatus {self.status}\n{self.stdout[-2000:]}{self.stderr[-4000:]}"


class Mill:
    def __init__(self, folder):
        self.folder = folder
        self.serial = 0

    def save(self, file_name, arrays, **file_options):
        """Writes arrays to a file, and returns them as the inputs of a job."""
        with h5py.File(self.folder / file_name, "w", **file_options) as file:
            for name, value in arrays.items():
                stored = value if isinstance(value, Stored) else Stored(value)
                dataset = file.create_dataset(name, data=stored.array, **stored.storage)
                dataset.attrs.update(stored.attrs)
        return {name: f"{file_name}:/{name}" for name in arrays}

    def job_file(self, job):
        """Takes a mapping or the text of a job; a path is used as it is."""
        if isinstance(job, Path):
            return str(job)
        self.serial += 1
        name = f"job{self.serial}.yaml"
        (self.folder / name).write_text(job if isinstance(job, str) else json.dumps(job, indent=1))
        return name

    def files(self):
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*")}

    def start(self, *arguments, ranks=1, env=None, prefix=(), program=None):
        """One rank runs without a launcher. `prefix` stands in front of each rank's command."""
        arguments = [str(argument) for argument in arguments]
        computes = bool(arguments) and arguments[0] in ("run", "eval")
        if computes and "--backend" not in arguments:
            arguments += ["--backend", backend()]
        launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
        return subprocess.Popen(
            [
                *launcher,
                *prefix,
                *(WRAPPER if computes else []),
                str(program or PROGRAM),
                *arguments,
            ],
            cwd=self.folder,
            env=MPI_SETTINGS | dict(os.environ) | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def finish(self, process):
        command = f"cd {self.folder} && {shlex.join(process.args)}"
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            process.terminate()  # lets mpirun end its ranks
            try:
                process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"no end after {TIMEOUT} s: {command}", pytrace=False)
        return Outcome(command, process.returncode, stdout, stderr)

    def launch(self, *arguments, **how):
        return self.finish(self.start(*arguments, **how))

    def succeed(self, *arguments, **how):
        outcome = self.launch(*arguments, **how)
        assert outcome.status == 0, str(outcome)
        return outcome

    def fail(self, *arguments, status, mentions=(), **how):
        """The call must end with one message that holds these words, and leave no file behind."""
        before = self.files()
        # On a slow host the run might reach a checkpoint, and rightly keep its work.
        how["env"] = {"H5MILL_CHECKPOINT_SECONDS": "1e6"} | (how.get("env") or {})
        outcome = self.launch(*arguments, **how)
        assert outcome.status == status, str(outcome)
        assert outcome.stderr.count("h5mill: error") == 1, str(outcome)
        for words in mentions:
            assert words in outcome.stderr, str(outcome)
        assert self.files() == before, str(outcome)
        return outcome

    def attempt(self, job, *options, **how):
        name = self.job_file(job)
        self.serial += 1
        output, report = f"out{self.serial}.h5", f"report{self.serial}.json"
        outcome = self.launch("run", name, "-o", output, "--report", report, *options, **how)
        if outcome.status == 0:
            outcome.output = self.folder / output
            outcome.report = json.loads((self.folder / report).read_text())
            if NVRTC and backend() == "cpu" and has_cuda() and "--backend" not in options:
                self._compile_kernels(name, options, how.get("env"))
        return outcome

    def _compile_kernels(self, job_file, options, env):
        """Has NVRTC compile them, by the build that skips those it has seen (compile_once.c)."""
        once = PROGRAM.with_name(f"{PROGRAM.name}_compile_once")
        arguments = ["check", job_file, "-o", "unused.h5", *options, "--backend", "cuda"]
        self.succeed(*arguments, env=env, program=once if once.is_file() else PROGRAM)

    def run(self, job, *options, **how):
        """Runs a job that must succeed, into an output of its own."""
        outcome = self.attempt(job, *options, **how)
        assert outcome.status == 0, str(outcome)
        return outcome

    def run_fails(self, job, *options, **expected):
        return self.fail("run", self.job_file(job), "-o", "failed.h5", *options, **expected)

    def verify(self, arrays, expressions, *options, let=None, **how):
        """Computes all the expressions in one job, and compares each with NumPy's answer."""
        inputs = self.save(f"in{self.serial}.h5", arrays)
        names = reference.Names({name: plain(value) for name, value in arrays.items()}, let)
        expected = {text: names.evaluate(text) for text in expressions}
        return self.expect({"inputs": inputs, "let": let or {}}, expected, *options, **how)

    def expect(self, job, expected, *options, **how):
        """Adds a dataset to the job for each key of `expected`, and compares it with the value."""
        texts = list(expected)
        outcome = self.attempt(_with_datasets(job, texts), *options, **how)
        if outcome.status != 0:
            self._fail_with_culprit(job, texts, outcome, options, how)
        wrong = [
            f"/d{i} = {text}\n    {why}"
            for i, text in enumerate(texts)
            if (why := difference(outcome.data[f"d{i}"], expected[text], *strictness(text)))
        ]
        if wrong:
            heading = f"{len(wrong)} of {len(texts)} differ: {outcome.command}"
            pytest.fail("\n".join([heading, *wrong[:40]]), pytrace=False)
        return outcome

    def _fail_with_culprit(self, job, texts, outcome, options, how):
        """A message says where it arose. For a crash, halve the job while it still fails."""
        while len(texts) > 1 and "h5mill: error" not in outcome.stderr:
            for half in texts[: len(texts) // 2], texts[len(texts) // 2 :]:
                smaller = self.attempt(_with_datasets(job, half), *options, **how)
                if smaller.status != 0:
                    texts, outcome = half, smaller
                    break
            else:
                break
        pytest.fail(f"{outcome}\n{len(texts)} expressions, from: {texts[:4]}", pytrace=False)


def _with_datasets(job, texts):
    sections = {key: section for key, section in job.items() if section}
    return sections | {"datasets": {f"/d{i}": text for i, text in enumerate(texts)}}
