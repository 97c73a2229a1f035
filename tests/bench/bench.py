"""Times h5mill beside its peers and the host's ceilings, and checks its results.

    python tests/bench/bench.py [JOB]... [--backend cpu] [--folder DIR] [--scale FRACTION]

It needs NumPy, SciPy, h5py and hdf5plugin, and for a GPU also CuPy. Each job removes its files.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import peer
import workloads as w

HERE = Path(__file__).resolve().parent
PROGRAM = Path(os.environ.get("H5MILL", HERE.parent.parent / "build" / "h5mill")).resolve()
CORES = len(os.sched_getaffinity(0))


def timed(*command):
    """The seconds of a whole process."""
    begin = time.perf_counter()
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - begin


def ceiling(kind, path):
    command = [PROGRAM.with_name("h5mill_ceilings"), kind, path]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def remove(folder, pattern):
    for path in folder.glob(pattern):
        path.unlink()


def time_peer(job, source, library, warm_up):
    """A short input fills CuPy's kernel cache first."""
    for path in [warm_up, source] if library == "cupy" else [source]:
        seconds = timed(sys.executable, HERE / "peer.py", job, path, library, CORES)
        remove(source.parent, "*.out*")
    return seconds


def evict(path):
    with open(path) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass
class Run:
    options: str = ""
    ranks: int = 1
    repeats: int = 1
    without: str = ""  # see ablations.c
    cold: bool = False

    def __str__(self):
        notes = [f"without {self.without}"] * bool(self.without) + ["from a cold cache"] * self.cold
        return " ".join([f"h5mill -n {self.ranks}", *self.options.split(), *notes])

    def time(self, job, source, backend):
        """The median run: its seconds and its report."""
        folder, runs = source.parent, []
        program = [PROGRAM]
        if self.without:
            program = ["env", f"H5MILL_WITHOUT={self.without}", PROGRAM.with_name("h5mill_ablated")]
        command = [*program, "run", HERE / f"{job}.yaml", "--set", f"file={source}", "--quiet"]
        command += ["-o", folder / "result.h5", "--report", folder / "report.json"]
        command += ["--backend", backend, *self.options.split()]
        for _ in range(self.repeats):
            remove(folder, "result*")
            if self.cold:
                evict(source)
            seconds = timed("mpirun", "-n", self.ranks, *command)
            runs.append((seconds, json.loads((folder / "report.json").read_text())))
        return sorted(runs, key=lambda run: run[0])[len(runs) // 2]

    def share_of_ceiling(self, report, source):
        if report["bytes_written"] < report["bytes_read"] / 2:
            kind, moved = "direct" if self.cold else "read", report["bytes_read"]
        else:
            kind, moved = (
                "shards" if "--shards" in self.options else "write",
                report["bytes_written"],
            )
        limit = ceiling(kind, source if kind in ("read", "direct") else source.with_name("ceiling"))
        rate = moved / report["streaming_seconds"] / 1e9
        return f"steady {rate:.1f} GB/s, {rate / limit:.0%} of the {kind} ceiling of {limit:.1f}"


PLAIN = [Run(repeats=3)]
WRITING = [Run("--no-sync --shards", repeats=3), Run("--no-sync", repeats=3), Run()]
DENSE_IDEAS = [Run(without="pipelining"), Run(cold=True)]
UNMAPPED = [Run("--no-sync", without="mapping")]
IDEAS = [
    Run("--streams 1"),
    Run("--buffers 1 --streams 1"),
    Run(without="pipelining"),
    Run(without="pinning"),
]

# name: the workload, its frames, the job, its check, h5mill's runs, and more for a GPU
JOBS = {
    "detector": (w.detector, 32768, "detector", w.check_detector, PLAIN, [Run("", 4, 3), *IDEAS]),
    "dense": (w.dense, 8192, "detector", w.check_detector, PLAIN, DENSE_IDEAS),
    "recompress": (w.detector, 8192, "recompress", w.check_recompress, WRITING, []),
    "tomo": (w.tomo, 1024, "tomo", w.check_tomo, WRITING, UNMAPPED),
    "median": (w.detector, 4096, "median", w.check_median, PLAIN, []),
    "mean_std": (w.climate, 4096, "mean_std", w.check_climate, PLAIN, []),
}


def run_job(name, folder, arguments):
    workload, frames, job, check, runs, gpu_runs = JOBS[name]
    on_gpu = arguments.backend == "cuda"
    source, warm_up = folder / "input.h5", folder / "short.h5"
    frames = max(1, round(frames * arguments.scale / w.DISTINCT)) * w.DISTINCT
    with ProcessPoolExecutor(1) as pool:
        short = pool.submit(w.generate, workload, warm_up, max(w.DISTINCT, CORES))
        decoded, stored = w.generate(workload, source, frames)
        short.result()
    os.sync()
    print(f"{name}: {frames} frames, {decoded / 1e9:.1f} GB decoded, ratio {decoded / stored:.1f}")
    libraries = arguments.peers.split(",") if hasattr(peer.Slab, job) else []
    peers = {lib: time_peer(job, source, lib, warm_up) for lib in libraries if lib}
    for library, seconds in peers.items():
        print(f"  h5py + {library} x{CORES}: {seconds:.2f} s, {decoded / seconds / 1e9:.1f} GB/s")

    Run("--no-sync").time(job, source if on_gpu else warm_up, arguments.backend)
    for run in [*runs, *map(Run, arguments.also), *(gpu_runs if on_gpu else [])]:
        seconds, report = run.time(job, source, arguments.backend)
        with h5py.File(source) as given, h5py.File(folder / "result.h5") as result:
            check(given, result)
        remove(folder, "result*")
        memory = sum(rank["peak_host_bytes"] for rank in report["ranks"]) / 2**30
        figures = [f"{seconds:.2f} s", f"{decoded / seconds / 1e9:.1f} GB/s", f"{memory:.2f} GiB"]
        if peers:
            figures.append(f"{min(peers.values()) / seconds:.1f} x the best peer")
        if on_gpu and (run.repeats > 1 or run.cold):
            figures.append(run.share_of_ceiling(report, source))
        busy = ", ".join(f"{stage} {s:.2f}" for stage, s in report["ranks"][0]["busy"].items())
        print(f"  {run}: {', '.join(figures)}")
        inside = f"inside {report['seconds']:.2f} s, streaming {report['streaming_seconds']:.2f} s"
        print(f"    {inside}; busy: {busy}", flush=True)


def run_tiny(folder):
    job = ["eval", "arange(8)", "-o", f"{folder}/tiny.h5:/x", "--overwrite", "--quiet"]
    for name, command in {
        "h5mill": [PROGRAM, *job],
        "an empty MPI and CUDA program": [PROGRAM.with_name("h5mill_ceilings"), "empty"],
    }.items():
        seconds = statistics.median(timed("mpirun", "-n", 1, *command) for _ in range(3))
        print(f"tiny: {name} {seconds:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} or tiny")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--peers", help="cupy, numpy or both, with commas; by default the first")
    parser.add_argument("--folder", help="for the files, up to 45 GB")
    parser.add_argument("--scale", type=float, default=1, help="of the number of frames")
    parser.add_argument("--also", action="append", default=[], help="other options to time once")
    arguments = parser.parse_args()
    if arguments.peers is None:
        arguments.peers = "cupy" if arguments.backend == "cuda" else "numpy"
    for name in arguments.jobs or [*JOBS, *(["tiny"] if arguments.backend == "cuda" else [])]:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            if name == "tiny":
                run_tiny(Path(folder))
            else:
                run_job(name, Path(folder), arguments)


if __name__ == "__main__":
    main()
