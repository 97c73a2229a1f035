"""Inputs of many files, and counting by strace what each rank asks of those."""

import collections
import re
import shutil
import subprocess

import h5py
import numpy as np
from samples import BITSHUFFLE_LZ4, counts

FOLDER = "many"
KINDS = {
    "opens": "open|openat",
    "stats": "stat|lstat|newfstatat|statx|readlink|access|faccessat2?",
    "listings": "getdents64",
    "reads": "pread64|preadv2",
}
_CALLS = f"/^({'|'.join(KINDS.values())})$"
TRACED = [
    "sh",
    "-c",
    f"exec strace -f --seccomp-bpf -qq -y -s 0 -e signal=none -e 'trace={_CALLS}' "
    '-o "calls.${OMPI_COMM_WORLD_RANK:-0}" "$@"',
    "sh",
]


def can_trace():
    trial = ["strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "true"]
    return bool(shutil.which("strace")) and not subprocess.run(trial).returncode


def file_calls(mill, ranks):
    """A counter of KINDS for each rank of a run behind TRACED. fstat and failed calls count too."""
    counters = []
    for rank in range(ranks):
        log = (mill.folder / f"calls.{rank}").read_text()
        calls = collections.Counter(re.findall(rf'(?m)^\d+ +(\w+)\(.*["/]{FOLDER}[/">]', log))
        counters.append(
            {
                kind: sum(count for call, count in calls.items() if re.fullmatch(names, call))
                for kind, names in KINDS.items()
            }
        )
    return counters


def _write_frames(folder, x):
    names = [f"run_{i}.h5" for i in range(len(x))]
    for name, part in zip(names, x, strict=True):
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("x", data=part, chunks=(1, *part.shape[1:]), **BITSHUFFLE_LZ4)
    return names


def _glob(folder, x):
    _write_frames(folder, x)
    return f"{FOLDER}/run_*.h5:/x"


def _symbolic_links(folder, x):
    for name in _write_frames(folder, x):
        (folder / f"to_{name}").symlink_to(name)
    return f"{FOLDER}/to_*.h5:/x"


def _listed(folder, x):
    (folder / "list.txt").write_text("".join(f"{folder / n}\n" for n in _write_frames(folder, x)))
    return {"files_from": f"{FOLDER}/list.txt", "dataset": "/x"}


def _master(folder, x):
    with h5py.File(folder / "master.h5", "w") as file:
        for i, name in enumerate(_write_frames(folder, x)):
            file[f"entry/data_{i:06}"] = h5py.ExternalLink(f"/nowhere/{FOLDER}/{name}", "/x")
    return f"{FOLDER}/master.h5:/entry/data_*"


def _virtual(folder, x):
    rows = x.shape[1]
    layout = h5py.VirtualLayout((len(x) * rows, *x.shape[2:]), x.dtype)
    for i, name in enumerate(_write_frames(folder, x)):
        layout[i * rows : (i + 1) * rows] = h5py.VirtualSource(name, "/x", x.shape[1:])
    with h5py.File(folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    return f"{FOLDER}/virtual.h5:/x"


def _netcdf(folder, x):
    import netCDF4

    for i, part in enumerate(x):
        with netCDF4.Dataset(folder / f"day_{i}.nc", "w") as file:
            for name, size in {"time": None, "lat": x.shape[2], "lon": x.shape[3], "n": 2}.items():
                file.createDimension(name, size)
            time = file.createVariable("time", "f8", ("time",))
            time.setncatts({"units": "hours since 2000-01-01", "bounds": "time_bounds"})
            time[:] = hours = np.arange(len(part)) + i * len(part)
            file.createVariable("time_bounds", "f8", ("time", "n"))[:] = np.c_[hours, hours + 1]
            for name, units in {"lat": "degrees_north", "lon": "degrees_east"}.items():
                axis = file.createVariable(name, "f4", (name,))
                axis[:], axis.units = np.arange(axis.size), units
            file.createVariable("crs", "i4").grid_mapping_name = "latitude_longitude"
            variable = file.createVariable("x", x.dtype, ("time", "lat", "lon"), zlib=True)
            variable.setncatts({"units": "K", "grid_mapping": "crs"})
            variable[:] = part
    return f"{FOLDER}/day_*.nc:/x"


LAYOUTS = {
    "glob": _glob,
    "symbolic links": _symbolic_links,
    "files_from": _listed,
    "master file": _master,
    "virtual dataset": _virtual,
    "netCDF": _netcdf,
}


def write_many(mill, layout, files, frames=4):
    """Returns the input of a job, and its values."""
    x = counts((files, frames, 8, 16))
    (mill.folder / FOLDER).mkdir()
    return LAYOUTS[layout](mill.folder / FOLDER, x), np.concatenate(x)
