"""An installation, used from a folder of its own.

H5MILL_TEST_PREFIX   one that exists; otherwise the build that H5MILL belongs to is installed
H5MILL_TEST_DESTDIR  the folder below which that prefix lies, as for an unpacked package
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import harness
import numpy as np
import pages
import pytest
from compare import assert_same
from harness import PROGRAM, ROOT, Stored, read_all
from samples import BITSHUFFLE_LZ4, counts

DESTDIR = os.environ.get("H5MILL_TEST_DESTDIR", "")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if existing := os.environ.get("H5MILL_TEST_PREFIX"):
        return Path(DESTDIR + existing)
    script = PROGRAM.parent / "src/package/cmake_install.cmake"
    if not shutil.which("cmake") or not script.exists() or str(ROOT) not in script.read_text():
        pytest.skip("needs CMake, and a build of this checkout without sanitizers")
    folder = tmp_path_factory.mktemp("it's a prefix")
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--prefix", folder], check=True)
    return folder


@pytest.fixture
def installed(mill, prefix, monkeypatch):
    monkeypatch.setattr(harness, "PROGRAM", prefix / "bin/h5mill")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    return mill


def test_everything_is_there(prefix):
    for name in ["man/man1/h5mill.1", "bash-completion/completions/h5mill"]:
        assert "--backend" in (prefix / "share" / name).read_text().replace("\\-", "-")
    kinds = (".yaml", ".c", ".json", ".py")
    shipped = {path for path in ROOT.glob("jobs/**/*.*") if path.suffix in kinds}
    for path in [*shipped, *ROOT.glob("slurm/*.sbatch")]:
        assert (prefix / "share/h5mill" / path.relative_to(ROOT)).is_file()
    for path in [ROOT / "LICENSE", *pages.of(ROOT)]:
        assert (
            prefix / "share/doc/h5mill" / path.relative_to(ROOT)
        ).read_text() == path.read_text()


def test_the_copyright_file_has_the_licence_of_the_embedded_font(prefix):
    """The font's own table of names holds its licence, so the program does too."""
    text = (prefix / "share/doc/h5mill/copyright").read_text()
    program = (prefix / "bin/h5mill").read_bytes()
    licence = re.search(
        rb"Permission is hereby granted, free.*?at gnome dot org", program, re.DOTALL
    )
    assert "".join(licence[0].decode().split()) in "".join(text.split())
    assert "Copyright (c) 2003 by Bitstream, Inc." in text
    assert (ROOT / "LICENSE").read_text() in text


def test_the_links_of_the_installed_manual_resolve(prefix):
    assert not pages.broken_links(prefix / "share/doc/h5mill")


def test_a_shipped_job_runs_on_two_ranks(installed, prefix):
    patterns = counts((5, 7, 8, 9), rate=100)
    installed.save("scan.h5", {"data": Stored(patterns, chunks=(1, 7, 8, 9), **BITSHUFFLE_LZ4)})
    disc = ("--set", "centre_y=3", "--set", "centre_x=4", "--set", "bright=2.5")
    data = installed.run(prefix / "share/h5mill/jobs/stem4d.yaml", *disc, ranks=2).data
    y, x = np.mgrid[:8, :9]
    assert_same(data["bright_field"], patterns[..., np.hypot(y - 3, x - 4) <= 2.5].sum(axis=-1))
    assert_same(data["mean_pattern"], patterns.mean(axis=(0, 1)))


def test_the_shipped_kernel_is_found(installed, prefix):
    frames, charge = np.zeros((2, 5, 6), "uint16"), np.zeros((2, 5, 6), "float32")
    frames[1, 2, 3], frames[1, 2, 4], frames[0, 0, 0], charge[1, 2, 3] = 40, 7, 29, 47
    installed.save("scan.h5", {"entry/data/data": frames})
    job = (prefix / "share/h5mill/jobs/droplets.yaml").read_text()
    data = installed.run(job.replace("source: '/", f"source: '{DESTDIR}/")).data
    assert_same(data["charge"], charge)
    assert_same(data["photons"], np.array([0, 1]))


def library_example():
    """The program, the command that builds and runs it, and what that prints."""
    return [text for _, _, text in pages.code_blocks(ROOT / "docs/library.md")[:3]]


def assert_prints_the_examples_lines(done):
    assert (done.returncode, done.stderr) == (0, "")
    assert re.sub(r"on host \S+\)", "on host node1)", done.stdout) == library_example()[2]


@pytest.fixture
def library_user(tmp_path, prefix):
    """Runs a shell command beside the manual's example. pkg-config cannot quote every prefix, so
    this one is reached through a link."""
    (tmp_path / "example.c").write_text(library_example()[0])
    (tmp_path / "prefix").symlink_to(prefix)
    (found,) = (tmp_path / "prefix").glob("lib*/**/h5mill.pc")
    env = dict(os.environ, PKG_CONFIG_PATH=str(found.parent), XDG_CACHE_HOME=str(tmp_path))
    env.pop("LD_LIBRARY_PATH", None)
    return lambda command, **more: subprocess.run(
        ["bash", "-c", command], cwd=tmp_path, env=env | more, capture_output=True, text=True
    )


def test_the_librarys_example_builds_with_pkg_config_alone(library_user):
    assert_prints_the_examples_lines(library_user(library_example()[1]))


def test_the_librarys_example_leaks_nothing(library_user):
    strict = "cc -std=c11 -Wall -Wextra -pedantic -Werror -fsanitize=leak "
    command = library_example()[1].replace("cc ", strict)
    command = command.replace("./example", "setarch --addr-no-randomize ./example")
    # The CUDA driver never frees what it has.
    assert_prints_the_examples_lines(library_user(command, CUDA_VISIBLE_DEVICES=""))


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_library_links_from_cpp(library_user, tmp_path):
    (tmp_path / "use.cpp").write_text(
        "#include <h5mill.h>\nint main() { puts(h5mill_version()); }\n"
    )
    strict = "c++ -std=c++11 -Wall -Wextra -pedantic -Werror"
    done = library_user(f"{strict} use.cpp $(pkg-config --cflags --libs h5mill) && ./a.out")
    assert (done.stderr, done.stdout) == ("", library_user("pkg-config --modversion h5mill").stdout)


def test_cmake_finds_the_library(library_user, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(example C)\n"
        "find_package(h5mill 0.1 REQUIRED)\nadd_executable(example example.c)\n"
        "target_link_libraries(example h5mill::h5mill)\n"
    )
    build = "cmake -B b -DCMAKE_PREFIX_PATH=$PWD/prefix >/dev/null && cmake --build b >/dev/null"
    assert_prints_the_examples_lines(library_user(f"{build} && b/example"))


def test_the_library_exports_its_header_and_leaves_the_process_alone(prefix):
    (library,) = prefix.glob("lib*/**/libh5mill.so")

    def symbols(which):
        lines = subprocess.check_output(["nm", "-D", which, library], text=True).splitlines()
        return {line.split()[-1].split("@")[0] for line in lines}

    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/h5mill.h").read_text(), flags=re.DOTALL)
    declared = set(re.findall(r"\b(h5mill_\w+)(?<!_callback)\(", header))
    assert symbols("--defined-only") == declared
    of_a_program = {"exit", "_exit", "signal", "sigaction", "printf", "puts", "setlocale", "setenv"}
    of_a_program |= {"MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Abort", "chdir", "umask"}
    if harness.has_cuda():
        # The CUDA runtime has the one, and nvcc's host stubs of device functions the other.
        of_a_program -= {"setenv", "exit"}
    assert not symbols("--undefined-only") & of_a_program


def test_a_kernel_builds_as_a_library_against_the_installed_header(installed, prefix):
    (installed.folder / "twice.c").write_text(
        "#include <h5mill/user_kernel.h>\n"
        "H5MILL_KERNEL(twice) { H5MILL_FOR(i, batch.out.size)\n"
        "    ((double *)batch.out.data)[i] = 2 * ((const double *)batch.in[0].data)[i]; }\n"
    )
    command = ["cc", "-shared", "-fPIC", "-I", prefix / "include", "twice.c", "-o", "twice.so"]
    subprocess.run(command, cwd=installed.folder, check=True)
    job = {"kernels": {"twice": {"cpu": "twice.so"}}, "datasets": {"y": "twice([1.5, 4.0])"}}
    assert_same(installed.run(job, "--backend", "cpu").data["y"], np.array([3.0, 8.0]))


@pytest.mark.parametrize("script", ["one-node", "multi-node", "array"])
def test_a_batch_script_falls_back_on_the_installed_program(mill, prefix, script):
    """test_slurm.py has a real Slurm. Here srun only runs its command, and h5mill is on no PATH."""
    srun = mill.folder / "srun"
    srun.write_text('#!/bin/bash\nwhile [[ $1 == --* ]]; do shift; done\nexec "$@"\n')
    srun.chmod(0o755)
    text = (prefix / f"share/h5mill/slurm/{script}.sbatch").read_text()
    (mill.folder / "script").write_text(text.replace("fallback='/", f"fallback='{DESTDIR}/"))
    job = {"params": {"n": 0}, "datasets": {"y": "arange(n)"}, "output": "out${n}.h5"}
    command = ["/bin/bash", "script", mill.job_file(job), "--each", "n=3", "--backend", "cpu"]
    env = {"PATH": str(mill.folder), "SLURM_JOB_ID": "1", "SLURM_MPI_TYPE": "none"}
    done = subprocess.run(command, cwd=mill.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{shlex.join(command)}\n{done.stderr}"
    assert_same(read_all(mill.folder / "out3.h5")["y"], np.arange(3))
