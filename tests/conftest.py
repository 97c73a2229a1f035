"""Fixtures of the end-to-end tests, and the exit status that ctest reads as 'skipped'."""

import os
import shutil
import tempfile

import pytest

# Otherwise OpenBLAS starts a thread for each core as NumPy is imported, and they spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
pytest.register_assert_rewrite("harness", "compare")

import harness  # noqa: E402

ALL_SKIPPED = 77


def pytest_configure(config):
    if not harness.PROGRAM.is_file():
        raise pytest.UsageError(f"{harness.PROGRAM} does not exist: build it, or set H5MILL")
    # Short, because Open MPI puts sockets here. Each worker needs its own: launchers race to
    # create and remove a shared one.
    folder = tempfile.mkdtemp(prefix="h5mill-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["OMPI_MCA_orte_tmpdir_base"] = folder
    if not hasattr(config, "workerinput"):
        own_cache = os.path.join(folder, "cache")
        os.environ["H5MILL_CACHE"] = os.environ.get("H5MILL_TEST_CACHE", own_cache)
        os.environ["H5MILL_TEST_BACKEND"] = harness.backend()


def pytest_sessionfinish(session, exitstatus):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    went_well = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if not went_well or reporter is None or hasattr(session.config, "workerinput"):
        return
    if reporter.stats.get("skipped") and not reporter.stats.get("passed"):
        session.exitstatus = ALL_SKIPPED


@pytest.fixture
def mill(tmp_path):
    """The program, working in an empty folder."""
    return harness.Mill(tmp_path)


@pytest.fixture
def gpu():
    if harness.backend() != "cuda":
        pytest.skip("needs a GPU")


@pytest.fixture
def cuda_build():
    if not harness.has_cuda():
        pytest.skip("needs a build with CUDA")
