"""The examples in the manual and in --help run, and give what the pages say they give.

A new code block is picked up by itself. Files that it reads belong in `sample_files`, and a command
that cannot run here in NOT_RUN. The `console` blocks of a page are one session instead: they start
in an empty folder, run in order, and must print what the page shows.
"""

import os
import re
import shlex
import shutil
import subprocess

import h5py
import numpy as np
import pages
import pytest
import reference
import usage
import yaml
from compare import assert_same
from harness import MPI_SETTINGS, PROGRAM, ROOT, Stored, thin
from samples import BITSHUFFLE_LZ4, counts

# How a command starts, and why it is not run.
NOT_RUN = {
    r"jobs/demo\.sh": "installs packages and builds",
    r"src/build-with-current-hdf5\.sh": "builds; the hdf5 stage of tests/run.sh runs it",
    r"pip ": "builds; the wheel stage of tests/run.sh does the same",
    r"src/install-dependencies\.sh|(sudo )?apt ": "installs packages",
    r"tests/run\.sh|ctest |\S*python -m pytest |build\S*/tests/fuzz/": "runs the tests",
    r"(sudo |CC=\w+ )?(cmake|cpack) ": "builds; the stages of tests/run.sh do the same",
    r"cc example\.c ": "needs an installation; test_install.py runs it",
    r"python tests/bench/": "is a benchmark, and needs a GPU",
    r"module |micromamba ": "needs a cluster's modules, or the network",
}
# Blocks in other languages hold commands only behind a "$ ".
SHELLS = ("sh", "bash", "shell")
BLOCKS = [
    (f"{page.name}:{line}", page, language, text)
    for page in pages.of(ROOT)
    for line, language, text in pages.code_blocks(page)
]
# The first line of a job that the reader of a page is told to save.
SAVED_AS = re.compile(r"# (\w+\.yaml)\n")
# What depends on the machine, the back end or the compressor's version, in a session's output.
VARYING = [
    r"^h5mill: using the CPU.*\n",
    r" in [\d.]+ s: read .*",
    r"\d+ batch(es)?, .* device$",
    r"(stored in|reads|reading about) [\d.]+ MiB",
    r"(?<=bitshuffle-lz4) +\d+\.\d\d",
]

EXPRESSIONS = (ROOT / "docs/expressions.md").read_text()
EXAMPLE = re.compile(r"\| `([^`]+)` \| (about )?`([^`]+)` (\w+) \|$", re.MULTILINE)


def code_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_examples_of_the_expressions(mill):
    examples = EXAMPLE.findall(EXPRESSIONS)
    assert len(examples) == len(re.findall(r"` [a-z]+\d* \|$", EXPRESSIONS, re.MULTILINE))
    arrays = {
        "packed": Stored([10, -1, 20], {"scale_factor": 0.5, "_FillValue": -1}),
        "t": Stored([0, 60, 366], {"units": "days since 2000-01-01"}),
    }
    job = {
        "inputs": mill.save("in.h5", arrays),
        "let": dict(re.findall(r"  (\w+): (.*)", code_block(EXPRESSIONS, "yaml"))),
        "datasets": {f"d{i}": example[0] for i, example in enumerate(examples)},
    }
    data = mill.run(job).data
    for i, (text, about, printed, dtype) in enumerate(examples):
        stated = np.array(eval(printed, {"nan": np.nan, "inf": np.inf}), dtype)
        np.testing.assert_allclose(
            data[f"d{i}"], stated, rtol=0, atol=5e-5 if about else 0, err_msg=text, strict=True
        )


def test_every_function_has_an_example():
    examples = " ".join(example[0] for example in EXAMPLE.findall(EXPRESSIONS))
    functions = {name for name, value in reference.BUILT_IN.items() if callable(value)}
    functions |= {"unpack", "year_of", "month_of", "day_of_year", "day_of_month"}
    functions |= {"hour_of", "period_of", "time_of"}
    assert functions - set(reference.TYPES) <= set(re.findall(r"(\w+)\(", examples))


def test_the_example_kernel(mill):
    page = (ROOT / "docs/own-kernels.md").read_text()
    (mill.folder / "scale.c").write_text(code_block(page, "c"))
    data = mill.run(code_block(page, "yaml")).data
    assert_same(data["scaled"], np.arange(6, dtype="float32").reshape(3, 2) / 2)


@pytest.mark.parametrize(
    "language, name, compiler",
    [
        ("c", "peak_hold.c", ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror"]),
        ("cuda", "cuda.cu", ["nvcc", "-std=c++17", "-Werror=all-warnings"]),
    ],
)
def test_the_example_operator_compiles(tmp_path, language, name, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    (tmp_path / name).write_text(code_block((ROOT / "docs/extending.md").read_text(), language))
    options = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT / 'src'}", "-c", name]
    subprocess.run([*compiler, *options], cwd=tmp_path, check=True)


def test_an_operator_needs_no_other_header():
    source = '#include "kernels/device/operator.h"\nconst operator_t op = {.cuda = IF_CUDA(0)};\n'
    options = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT / 'src'}", "-fsyntax-only"]
    subprocess.run(["cc", "-std=c11", *options, "-xc", "-"], input=source, text=True, check=True)


def sample_files(mill):
    """Small files with the names that the examples use, in a folder that looks like a checkout."""
    for folder in ["build", "scans"]:
        (mill.folder / folder).mkdir()
    for folder in ["jobs", "slurm"]:
        (mill.folder / folder).symlink_to(ROOT / folder)
    (mill.folder / "build/h5mill").symlink_to(PROGRAM)
    scan = {
        "exchange/data": counts((8, 6, 10), rate=600),
        "exchange/data_dark": counts((2, 6, 10), rate=20),
        "exchange/data_white": counts((2, 6, 10), rate=1000),
        "exchange/theta": np.arange(8.0),
    }
    for name in ["tooth.h5", "scans/a.h5", "scans/b.h5"]:
        mill.save(name, scan)
    frames = Stored(counts((8, 48, 40), rate=30), chunks=(1, 48, 40), **BITSHUFFLE_LZ4)
    for name in ["run_1.h5", "run_2.h5", "scan.h5", "frames.h5"]:
        mill.save(name, {"entry/data/data": frames})
    mill.save("in.h5", {"data": frames})
    mill.save("events.h5", {"table": np.zeros(3, [("energy", "f4"), ("hit", [("x", "i2")])])})
    mill.save("result.h5", {"sum": frames.array.sum(axis=0), "strong_pixels": counts(8)})
    with h5py.File(mill.folder / "master.h5", "w") as master:
        master["entry/data/data_000001"] = h5py.ExternalLink("run_1.h5", "/entry/data/data")
    job = code_block((ROOT / "docs/job-files.md").read_text(), "yaml")
    (mill.folder / "job.yaml").write_text(job)
    # The two files of run_*.h5 are a whole acquisition, so that nothing is waited for.
    job = code_block((ROOT / "docs/follow.md").read_text(), "yaml")
    (mill.folder / "live.yaml").write_text(re.sub(r"frames: \d+", "frames: 16", job))


def commands_in(language, text):
    lines = text.replace("\\\n", "").splitlines()
    if language not in SHELLS:
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    lines = [line.strip() for line in lines if shlex.split(line, comments=True)]
    return [line for line in lines if not any(re.match(start, line) for start in NOT_RUN)]


def without_slurm(command):
    """What a batch script makes of its words; test_slurm.py submits the scripts themselves."""
    if submitted := re.match(r"sbatch .*?(\S+\.sbatch) (.*)", command):
        return f"test -f {submitted[1]} && h5mill run --resume {submitted[2]}"
    return command


def type_in(mill, command):
    # Nothing but the program is run unasked: a page may show how to change the machine.
    assert re.match(r"(\w+=\S* )*(mpirun .*? )?(build/)?h5mill |sbatch .*\.sbatch ", command), (
        f"not a call of h5mill, so give the reason in NOT_RUN: {command}"
    )
    more_ranks_than_cores = {
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    own = {"PATH": f"{mill.folder}/build:{os.environ['PATH']}", "HOME": str(mill.folder)}
    process = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", without_slurm(command)],
        cwd=mill.folder,
        env=MPI_SETTINGS | more_ranks_than_cores | dict(os.environ) | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    return mill.finish(process)


def run_commands(mill, commands):
    """Lines are often alternatives, so one sees only those earlier results that it names."""
    sample_files(mill)
    earlier = mill.folder / "earlier"
    earlier.mkdir()
    samples = set(mill.folder.iterdir())
    for command in commands:
        inputs = re.sub(r"(-o|--output|--report|--trace|--snapshot) \S+", "", command)
        # Not the hidden folders that the GPU's driver and other libraries keep in a home.
        for path in set(mill.folder.glob("[!.]*")) - samples:
            path.replace(earlier / path.name)
        for path in earlier.iterdir():
            if path.name in inputs:
                path.replace(mill.folder / path.name)
        outcome = type_in(mill, command)
        assert outcome.status == 0, str(outcome)


SCRIPTS = [
    pytest.param(commands, id=place)
    for place, _, language, text in BLOCKS
    if language != "console" and (commands := commands_in(language, text))
]
JOBS = [
    pytest.param(page, text, id=place)
    for place, page, language, text in BLOCKS
    if language == "yaml" and not SAVED_AS.match(text)
]
SESSIONS = sorted({page for _, page, language, _ in BLOCKS if language == "console"})


def without_what_varies(output):
    for pattern in VARYING:
        output = re.sub(pattern, "", output, flags=re.MULTILINE)
    return [line.split() for line in output.splitlines()]


@pytest.mark.parametrize("page", SESSIONS, ids=lambda page: page.name)
def test_a_session_prints_what_its_page_shows(mill, page):
    (mill.folder / "jobs").symlink_to(ROOT / "jobs")
    (mill.folder / "build").mkdir()
    (mill.folder / "build/h5mill").symlink_to(PROGRAM)
    for _, language, text in pages.code_blocks(page):
        if language == "yaml" and (name := SAVED_AS.match(text)):
            (mill.folder / name[1]).write_text(text)
        if language != "console":
            continue
        for exchange in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, shown = exchange.partition("\n")
            outcome = type_in(mill, command)
            assert outcome.status == (2 if "h5mill: error" in shown else 0), str(outcome)
            printed = outcome.stderr + outcome.stdout
            assert without_what_varies(printed) == without_what_varies(shown), command
    drawn = {picture.name for picture in mill.folder.glob("*.png")}
    assert drawn == set(re.findall(r"\(images/(\w+\.png)\)", page.read_text()))


@pytest.mark.parametrize("commands", thin(SCRIPTS))
def test_the_commands_of_a_page_succeed(mill, commands):
    run_commands(mill, commands)


def test_the_examples_of_the_help_succeed(mill):
    """Never thinned, since some read what an earlier one wrote."""
    examples = "".join(usage.examples(mill, command) for command in usage.commands(mill))
    run_commands(mill, dict.fromkeys(commands_in("sh", examples + usage.examples(mill))))


@pytest.mark.parametrize("page, text", JOBS)
def test_the_jobs_of_a_page_run(mill, page, text):
    sample_files(mill)
    job = yaml.safe_load(text) or {}
    sources = [source for _, kind, source in pages.code_blocks(page) if kind == "c"]
    for kernel, source in zip(job.get("kernels", {}).values(), sources):
        for name in {kernel.get("cuda"), kernel.get("cpu")} - {None}:
            (mill.folder / name).write_text(source)
    if "datasets" not in job:  # a part of a job
        job["datasets"] = {name: name for name in job.get("let", ["True"])}
        text += yaml.safe_dump({"datasets": job["datasets"]})
    assert {name.lstrip("/") for name in job["datasets"]} <= set(mill.run(text).data)


def test_every_link_resolves():
    assert not pages.broken_links(ROOT)
