"""Times reconstruction and fft2 beside their peers, and checks the results.

    python tests/bench/reconstruction.py [PART]... [--backend cpu] [--size N] [--folder DIR]

The parts are resliced, one_file, plain, zarr, filtered, shipped, peer and, on a GPU, fft2 and
ceilings. The peer is ToMoBAR on a GPU (pip install --no-deps tomobar) and scikit-image's iradon on
the CPU.
"""

import argparse
import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from bench import CORES, HERE, PROGRAM, ceiling, timed
from peer_fbp import ROWS

sys.path.insert(0, str(HERE.parent / "support"))
import phantom  # noqa: E402

OWN, SHIPPED = HERE / "reconstruct.yaml", HERE.parent.parent / "jobs" / "reconstruct.yaml"
# name: the job, its result, the output, more options
RUNS = {
    "resliced": (OWN, "resliced", "result.h5", ["--shards"]),
    "one_file": (OWN, "resliced", "result.h5", []),
    "plain": (OWN, "plain", "result.h5", ["--shards"]),
    "zarr": (OWN, "plain", "result.zarr", []),
    "filtered": (OWN, "filtered", "result.h5", ["--shards"]),
    "shipped": (SHIPPED, None, "result.h5", ["--shards"]),
}
DARK, FLAT, RADIUS = 100, 30000, 0.48


def attenuation(size):
    return phantom.image(phantom.HEAD, RADIUS * size, size) * 4 / size


def generate(path, size, rows):
    """A Data Exchange scan of a phantom that is alike in all rows, with a chunk for each frame."""
    rng, theta = np.random.default_rng(7), np.arange(size) * np.pi / size
    integrals = (
        phantom.sinogram(phantom.HEAD, RADIUS * size, theta, (size - 1) / 2, size) * 4 / size
    )
    counts = FLAT * np.exp(-integrals)
    with h5py.File(path, "w") as file:
        scan = file.create_group("exchange")
        scan["theta"] = np.degrees(theta)
        scan["data_dark"] = rng.integers(DARK - 3, DARK + 4, (4, rows, size), "u2")
        scan["data_white"] = rng.integers(DARK + FLAT - 30, DARK + FLAT + 31, (4, rows, size), "u2")
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        layout = {"chunks": (1, rows, size), "dcpl": creation, "fill_time": "never"}
        data = scan.create_dataset("data", (size, rows, size), "u2", **layout)
        offsets = [data.id.get_chunk_info_by_coord((i, 0, 0)).byte_offset for i in range(size)]
    mapped = np.memmap(path, "u1", "r+")

    def fill(i):
        noise = np.random.default_rng(i).normal(size=(ROWS, size)) * np.sqrt(counts[i])
        frame = mapped[offsets[i] : offsets[i] + 2 * rows * size].view("u2")
        frame.reshape(-1, ROWS, size)[:] = (DARK + counts[i] + noise).astype("u2")

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(fill, range(size)))
    return integrals


def clear(folder):
    for path in [*folder.glob("result*"), *folder.glob("*.out*")]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def median_run(folder, arguments, *words):
    """The seconds and the report. The last output stays."""
    runs = []
    for _ in range(arguments.repeats):
        clear(folder)
        options = ["--report", folder / "report.json", "--quiet", "--backend", arguments.backend]
        seconds = timed(PROGRAM, *words, *options, *arguments.also.split())
        runs.append((seconds, json.loads((folder / "report.json").read_text())))
    return sorted(runs, key=lambda run: run[0])[(len(runs) - 1) // 2], [run[0] for run in runs]


def read_slice(output, row):
    copy = output.with_name("result_slice.h5")
    timed(
        PROGRAM,
        "eval",
        f"x[{row}]",
        f"x={output}:/volume",
        "-o",
        f"{copy}:/x",
        "--backend",
        "cpu",
        "--quiet",
    )
    with h5py.File(copy) as file:
        return file["x"][()]


def error_of(image, expected):
    """Of means over 8 x 8 pixels, which leaves little of the noise."""
    blocks = (image - expected).reshape(len(image) // 8, 8, -1, 8).mean(axis=(1, 3))
    return np.sqrt(np.mean(blocks**2) / np.mean(expected**2))


def time_run(name, source, expected, arguments):
    job, result, output, options = RUNS[name]
    settings = [f"scan={source}"]
    if job == OWN:
        settings = [f"file={source}", f"result={result}", f"centre={(arguments.size - 1) / 2}"]
    words = [word for setting in settings for word in ("--set", setting)]
    output = source.with_name(output)
    (seconds, report), all_seconds = median_run(
        source.parent, arguments, "run", job, *words, "-o", output, *options
    )
    error = error_of(read_slice(output, arguments.size - 3), expected)
    clear(source.parent)
    busy = ", ".join(f"{stage} {s:.2f}" for stage, s in report["ranks"][0]["busy"].items())
    print(f"{name}: {seconds:.2f} s of {np.round(all_seconds, 2)}, error {error:.1%}")
    inside = f"inside {report['seconds']:.2f} s, streaming {report['streaming_seconds']:.2f} s"
    print(f"  {inside}; busy: {busy}", flush=True)
    # Phase retrieval blurs the phantom, which has no phase contrast.
    assert error < (0.3 if name == "filtered" else 0.1)


def time_peer(source, arguments):
    method, processes = ("tomobar", 8) if arguments.backend == "cuda" else ("iradon", CORES)
    if method == "tomobar":  # fills CuPy's kernel cache
        generate(source.with_name("short.h5"), arguments.size, ROWS)
        timed(sys.executable, HERE / "peer_fbp.py", source.with_name("short.h5"), method, 1)
    seconds = timed(sys.executable, HERE / "peer_fbp.py", source, method, processes)
    with h5py.File(f"{source}.out0") as file:
        image = file["volume"][1]
    clear(source.parent)
    views = [np.rot90(side, k) for side in (image, image.T) for k in range(4)]
    likeness = max(np.corrcoef(v.ravel(), attenuation(len(image)).ravel())[0, 1] for v in views)
    print(f"h5py + {method} x{processes}: {seconds:.2f} s, correlation {likeness:.2f}", flush=True)


def time_fft2(folder, arguments, frames=64):
    import cupy
    from cupyx.profiler import benchmark

    x = cupy.random.default_rng(7).random((frames, 2048, 4096), "f4").view("c8")
    with h5py.File(folder / "frames.h5", "w") as file:
        file["x"] = x.get()
    direct = np.median(benchmark(cupy.fft.fft2, (x,), n_repeat=5, n_warmup=1).gpu_times)
    words = ["eval", "fft2(x)", f"x={folder}/frames.h5:/x", "-o", f"{folder}/result.h5:/y"]
    # On one stream no other batch runs between a batch's events.
    options = ["--streams", 1, "--batch", 16, "--host-memory", "8G", "--device-memory", "8G"]
    (_, report), _ = median_run(folder, arguments, *words, *options)
    with h5py.File(folder / "result.h5") as file:
        expected = np.fft.fft2(x[-1].get().astype("c16"))
        assert np.linalg.norm(file["y"][-1] - expected) < 1e-6 * np.linalg.norm(expected)
    clear(folder)
    ours = report["ranks"][0]["busy"]["compute"]
    print(f"fft2: {ours / frames * 1e6:.0f} us a frame, {ours / direct:.2f} times cuFFT's time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--size", type=int, help="2048 on a GPU and 512 on the CPU")
    parser.add_argument("--folder", default="/dev/shm", help="for the files, 52 GB at 2048")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--also", default="", help="more options for h5mill")
    arguments = parser.parse_args()
    on_gpu = arguments.backend == "cuda"
    size = arguments.size = arguments.size or (2048 if on_gpu else 512)
    parts = arguments.parts or [*RUNS, "peer", *(["fft2", "ceilings"] if on_gpu else [])]
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        source = Path(folder) / "scan.h5"
        integrals = generate(source, size, size)
        for part in parts:
            if part == "peer":
                time_peer(source, arguments)
            elif part == "fft2":
                time_fft2(source.parent, arguments)
            elif part == "ceilings":
                for way in "write", "mapped", "huge", "shards":
                    print(f"{way} ceiling: {ceiling(way, source.with_name('ceiling')):.1f} GB/s")
            else:
                expected = integrals if RUNS[part][1] == "resliced" else attenuation(size)
                time_run(part, source, expected, arguments)


if __name__ == "__main__":
    main()
