"""Every kind of operation, on inputs of any length: for the test and the benchmark of growth."""

import re
import sys

import h5py
import numpy as np
from samples import BITSHUFFLE_LZ4

SIDE, CHANNELS = 64, 8
LET = {"sos": "butter(2, 0.1, output='sos')", "angles": "linspace(0, pi, 16, endpoint=False)"}

# `x` and `packed` are frames, `v` a line and `traces` a few channels, all of one number of
# elements. An input is opened only where it is named.
KINDS = {
    "arithmetic": "sqrt(x) * 2 + 1",
    "reduction": "std(x, axis=0)",
    "two passes": "x - mean(x, axis=0)",
    "histogram": "histogram(x, 100, (0, 1))",
    "transposition": "transpose(packed, (1, 2, 0))",
    "median": "median(packed, axis=0)",
    "picked frames": "x[x[:, 0, 0] > 0.5]",
    "shuffled frames": "packed[frame_order]",
    "shuffled rows": "traces[row_order]",
    "look-up": "x[0, 0][packed % 64]",
    "short window": "median_filter(x, (3, 1, 1))",
    "long window": "uniform_filter(v, 1001)",
    "fft2": "abs(fft2(x))",
    "fft along time": "abs(rfft(x, axis=0))",
    "sort": "sort(x, axis=0)",
    "quantiles": "quantile(x, [0.1, 0.9], axis=0)",
    "median of all": "median(v)",
    "pad": "pad(x, 3, 'reflect')",
    "concatenate": "concatenate([x, x[::-1]])",
    "remap": "remap(x, x[0] * 63, x[1] * 63)",
    "fbp": "fbp(scan[:16, :, :16], angles, 7.5)",
    "remove_stripes": "remove_stripes(x, 5)",
    "paganin": "paganin(x + 1, 1e-6, 0.001, 25, 10)",
    "TIFF": "tiff * 2",
    "Zarr": "zarr * 2",
    "cumsum": "cumsum(v)",
    "sosfiltfilt": "sosfiltfilt(sos, traces, axis=0)",
    "welch": "welch(traces, axis=0)[1]",
    "rising groups": "group_mean(x, arange(len(x)) // 10)",
    "recurring groups": "group_max(x, arange(len(x)) % 12, 12)",
    "masked mean": "mean(x[x > 0.5])",
    "selection": "x[x > 0.5]",
    "nonzero": "argwhere(x > 0.9)",
    "blobs": "blobs(x, x > 0.9)",
    "product": "x.reshape(-1, 64) @ x[0]",
    "Gram matrix": "x.reshape(-1, 64).T @ x.reshape(-1, 64)",
    "solve": "solve(x[:, :8, :8] + 8 * eye(8), x[:, :8])",
}
OUTPUTS = {"TIFF": "out.tif", "Zarr": "out.zarr"}

METER = """import os, resource, subprocess, sys
status = subprocess.call(sys.argv[1:], close_fds=False)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
rank = os.environ.get("OMPI_COMM_WORLD_RANK", 0)
os.write(1, f"used {rank} {used.ru_utime + used.ru_stime} {used.ru_maxrss * 1024}\\n".encode())
sys.exit(status)"""
METERED = [sys.executable, "-S", "-c", METER]


def usage(outcome):
    """A row for each rank of a run behind METERED: its CPU seconds and its peak resident bytes."""
    used = np.array(re.findall(r"used (\S+) (\S+) (\S+)", outcome.stdout), float)
    return used[used[:, 0].argsort(), 1:]


def count_messages(mill):
    """The environment in which Open MPI counts what the ranks of the next run send."""
    for path in mill.folder.glob("sent.*.prof"):
        path.unlink()
    return {
        "OMPI_MCA_pml": "ob1,monitoring",
        "OMPI_MCA_pml_monitoring_enable": "1",
        "OMPI_MCA_pml_monitoring_enable_output": "3",
        "OMPI_MCA_pml_monitoring_filename": str(mill.folder / "sent"),
    }


def bytes_sent(mill):
    """By each rank of that run, with the messages that collectives are made of."""
    texts = [path.read_text() for path in mill.folder.glob("sent.*.prof")]
    return [sum(map(int, re.findall(r"^E\t\d+\t\d+\t(\d+) bytes", text, re.M))) for text in texts]


def write_inputs(mill, frames):
    """Returns them as the inputs of a job. `frames` is a multiple of 20."""
    random = np.random.default_rng(1)
    x = random.random((frames, SIDE, SIDE), np.float32)
    with h5py.File(mill.folder / "in.h5", "w") as file:
        file.update(x=x, v=x.ravel(), traces=x.reshape(-1, CHANNELS), scan=x.swapaxes(0, 1))
        packed = (x * 1000).astype("int32")
        file.create_dataset("packed", data=packed, chunks=(10, SIDE, SIDE), **BITSHUFFLE_LZ4)
        file["frame_order"] = random.permutation(frames)
        file["row_order"] = random.permutation(x.size // CHANNELS)
        inputs = {name: f"in.h5:/{name}" for name in file}
    for name in "in.tif", "in.zarr":
        copy = {"expr": "x"} | ({"chunks": [10, SIDE, SIDE]} if name == "in.zarr" else {})
        job = mill.job_file({"inputs": {"x": "in.h5:/x"}, "datasets": {"x": copy}})
        mill.succeed("run", job, "-o", name, "--overwrite", "--no-sync", "--backend", "cpu")
    return inputs | {"tiff": "in.tif", "zarr": "in.zarr:/x"}


def run_kind(mill, kind, inputs, *options):
    """Returns the CPU seconds and the peak resident bytes."""
    names = re.findall(r"\w+", KINDS[kind])
    job = {"inputs": {name: inputs[name] for name in inputs if name in names}, "let": LET}
    job = mill.job_file(job | {"datasets": {"y": KINDS[kind]}})
    options += ("-o", OUTPUTS.get(kind, "out.h5"), "--overwrite", "--no-sync")
    return usage(mill.succeed("run", job, *options, prefix=METERED))[0]
