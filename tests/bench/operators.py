"""Times each operator of kernels/ops: python tests/bench/operators.py [NAME]... [--backend cpu]

The figure is the report's busy seconds for kernels, with one stream, in the second of two runs. It
includes the kernels that convert operands and results. tests/language checks the values.
"""

import argparse
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np
from bench import HERE, PROGRAM, timed

SHAPE = (256, 256, 256)
# Operators that only run together share a row.
EXPRESSIONS = {
    "none": "x * 2",
    "fft": "fft2(x)",
    "gridding": "fbp(x, arange(256) * pi / 256, 127.5)",
    "sort": "sort(x, axis=0)",
    "sort,unsort": "remove_stripes(x, 3)",
    "scan": "cumsum(x, axis=2)",
    "scan,carry": "cumsum(ravel(x))",
    "sliding": "maximum_filter(x, (1, 1, 101))",
    "matmul": "x.reshape(-1, 256) @ x[0]",
    "inverse": "inv(x.reshape(-1, 4, 4))",
    "eigh": "eigvalsh(x.reshape(-1, 4, 4))",
    "svd": "lstsq(x.reshape(-1, 256), x.reshape(-1, 256)[:, 0])[0]",
    "label_frames": "label_frames(x > 0.9)",
    "count_blobs,blobs": "blobs(x, x > 0.9)",
    "compress": "x[x > 0.9]",
    "user": "droplets(x, 0.9)",
}


def time_operator(text, folder, backend):
    source = str(HERE.parent.parent / "jobs" / "kernels" / "droplets.c")
    job = {"inputs": {"x": f"{folder}/in.h5:/x"}, "datasets": {"/y": text}}
    job["kernels"] = {"droplets": {"cuda": source, "cpu": source, "dtype": "float32"}}
    (folder / "job.yaml").write_text(json.dumps(job))
    command = [PROGRAM, "run", folder / "job.yaml", "-o", folder / "out.h5", "--overwrite"]
    command += ["--backend", backend, "--streams", 1, "--no-sync", "--quiet"]
    for _ in range(2):
        timed(*command, "--report", folder / "report.json")
    return json.loads((folder / "report.json").read_text())["ranks"][0]["busy"]["compute"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        with h5py.File(f"{folder}/in.h5", "w") as file:
            file["x"] = np.random.default_rng(7).random(SHAPE, "f4")
        for names, text in EXPRESSIONS.items():
            if arguments.names and not set(names.split(",")) & set(arguments.names):
                continue
            seconds = time_operator(text, Path(folder), arguments.backend)
            rate = np.prod(SHAPE) / seconds / 1e9
            print(f"{names}: {seconds * 1e3:.2f} ms, {rate:.2f} G elements/s; {text}", flush=True)


if __name__ == "__main__":
    main()
