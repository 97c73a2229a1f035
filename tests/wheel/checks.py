"""The wheel, installed in a virtual environment of its own. wheel.sh runs this with its command."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from harness import PROGRAM, ROOT

ENVIRONMENT = PROGRAM.parents[1]
PYTHON = ENVIRONMENT / "bin/python"
# That environment has no h5py, netCDF4 or xarray. These settings lend it ours.
WITH_OTHERS = {"PYTHONPATH": sysconfig.get_path("platlib")}
# Not zlib, LZMA or libstdc++, which Python and NumPy take from the system.
NOT_FROM_SYSTEM = re.compile(
    "hdf5|mpi|cuda|nvrtc|blas|tiff|png|jpeg|blosc|snappy|lz4|lzf|deflate|yaml|json-c|xxhash|curl|aws"
)
X = np.arange(64 * 64, dtype="f4").reshape(64, 64)


@pytest.fixture
def run(tmp_path):
    def run(*command, **settings):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env={"PATH": os.defpath} | settings,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    with h5py.File(tmp_path / "latest.h5", "w", libver="latest") as file:
        file.create_dataset("deflate", data=X, chunks=(8, 64), compression="gzip")
        file.create_dataset("szip", data=X, chunks=(8, 64), compression="szip")
        file.create_dataset("plugin", data=X, chunks=(8, 64), **hdf5plugin.BZip2())
    return run


def assert_private(listing):
    libraries = {Path(path) for path in re.findall(r"/\S*/lib[^/\s]*\.so\S*", listing)}
    assert any(library.name.startswith("libh5mill-hdf5") for library in libraries)
    outside = [path for path in libraries if not path.is_relative_to(ENVIRONMENT)]
    assert not [path for path in outside if NOT_FROM_SYSTEM.search(path.name)]


def test_the_example_runs_without_the_systems_libraries(run):
    maps = run(PYTHON, ROOT / "tests/wheel/example.py")
    assert_private(maps)
    assert "scipy_openblas32/" in maps


def test_the_command_is_the_program(run):
    version = run(PYTHON, "-c", "import importlib.metadata as m; print(m.version('h5mill'))")
    assert run(PROGRAM, "--version").startswith(f"h5mill {version}")
    assert float(run(PROGRAM, "eval", "max(x)", "x=latest.h5:/deflate")) == X.max()
    assert float(run(PROGRAM, "eval", "sum(eigh(ones((600, 600)))[0])")) == pytest.approx(600)
    assert subprocess.run([PROGRAM, "absent"], capture_output=True).returncode == 2
    (program,) = ENVIRONMENT.glob("lib/*/site-packages/h5mill/bin/h5mill")
    assert_private(run("ldd", program))


def test_the_licences_are_there():
    (licences,) = ENVIRONMENT.glob("lib/*/site-packages/h5mill-*.dist-info/licenses")
    assert "Bitstream" in (licences / "copyright").read_text()
    for name in ("hdf5", "libtiff", "zstd"):
        assert any((licences / "carried" / name).iterdir())


BESIDE_OTHERS = """
import numpy as np, xarray
x = np.arange(64 * 64, dtype="f4").reshape(64, 64)
with h5py.File("latest.h5") as held_open:
    for name in ("deflate", "szip", "plugin"):
        assert (np.asarray(h5mill.open("latest.h5", name)) == x).all()
        assert (held_open[name][:] == x).all()
    for codec in ("zstd", "bitshuffle-lz4"):
        h5mill.open("latest.h5", "deflate").save(codec + ".h5", "/x", compression=codec)
        with h5py.File(codec + ".h5") as file:
            assert (file["x"][:] == x).all()
with netCDF4.Dataset("sst.nc", "w") as file:
    file.createDimension("n", 64)
    file.createVariable("sst", "f4", ("n",), compression="zlib")[:] = x[1]
assert (xarray.open_dataset("sst.nc", engine="h5mill").sst.values == x[1]).all()
"""
# As some bindings of C++ and Fortran libraries load theirs.
GLOBAL_HDF5 = """import ctypes, h5py
ctypes.CDLL(h5py.h5.__file__, ctypes.RTLD_GLOBAL)
import hdf5plugin, h5mill, netCDF4"""


@pytest.mark.parametrize(
    "imports",
    [
        "import h5mill, netCDF4, h5py, hdf5plugin",
        "import h5py, hdf5plugin, netCDF4, h5mill",
        GLOBAL_HDF5,
    ],
    ids=["first", "last", "after a global HDF5"],
)
def test_it_lives_beside_other_copies_of_hdf5(run, imports):
    plugins = {"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}
    run(PYTHON, "-c", imports + BESIDE_OTHERS, **WITH_OTHERS, **plugins)
