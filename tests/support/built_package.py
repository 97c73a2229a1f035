"""The Python package of the build under test. Importing this skips a file where there is none."""

import os
import subprocess
import sys

import pytest
from harness import MPI_SETTINGS, PROGRAM, TIMEOUT

FOLDER = PROGRAM.parent / "python"
if not FOLDER.is_dir():
    pytest.skip("this build has no Python package", allow_module_level=True)
sys.path.insert(0, str(FOLDER))

import h5mill  # noqa: E402, F401

ENVIRONMENT = {"PYTHONPATH": os.pathsep.join([str(FOLDER), os.environ.get("PYTHONPATH", "")])}


def run_script(mill, text, launcher=(), **how):
    """In an interpreter of its own, in the test's folder. Returns what it prints."""
    (mill.folder / "script.py").write_text(text)
    done = subprocess.run(
        [*launcher, sys.executable, "script.py"],
        cwd=mill.folder,
        env=MPI_SETTINGS | dict(os.environ) | ENVIRONMENT,
        text=True,
        timeout=TIMEOUT,
        **({"capture_output": True} | how),
    )
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout
