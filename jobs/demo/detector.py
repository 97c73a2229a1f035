"""A simulated detector, to try --follow with. It needs h5py and NumPy.

    python jobs/demo/detector.py run.h5 --frames 2000 --rate 100 &
    h5mill run jobs/live_hits.yaml --set run=run.h5 --set count=2000 --follow 10 --snapshot live.h5

Its frames hold a faint background, and one in four also has a crystal's spots: those are the hits.
A few distinct frames are compressed once and then written again and again in random order, so
that Python keeps up with a real detector.
"""

import argparse
import io
import time
from pathlib import Path

import h5py
import numpy as np

DATA = "/entry/data/data"
DISTINCT = 16
SWMR_FORMAT = ("v110", "v110")  # the oldest that has SWMR, so that every reader can open it


def simulate(frames, shape, seed):
    """The distinct frames, and for each frame of the run which of them it is."""
    random = np.random.default_rng(seed)
    images = np.zeros((DISTINCT, shape[0] * shape[1]), np.uint16)
    for number, image in enumerate(images):
        np.add.at(image, random.integers(image.size, size=image.size // 200 + 1), 1)
        if number % 4 == 0:
            spots = random.integers(image.size, size=random.integers(40, 200))
            image[spots] = random.integers(10, 1000, size=len(spots))
    return images.reshape(DISTINCT, *shape), random.integers(DISTINCT, size=frames)


def storage(shape, compression):
    """What create_dataset needs for a stack with one frame in each chunk."""
    settings = {"dtype": np.uint16, "chunks": (1, *shape)}
    if compression == "bitshuffle-lz4":
        import hdf5plugin

        settings.update(hdf5plugin.Bitshuffle(cname="lz4"))
    elif compression == "deflate":
        settings.update(compression="gzip", compression_opts=1)
    return settings


def compress(images, settings):
    with h5py.File(io.BytesIO(), "w") as file:
        stack = file.create_dataset("images", data=images, **settings)
        file.flush()
        return [stack.id.read_direct_chunk((i, 0, 0))[1] for i in range(len(images))]


def write_swmr(path, frames, shape, settings, chunks):
    """As areaDetector: the dataset grows by a frame at a time."""
    with h5py.File(path, "w", libver=SWMR_FORMAT) as file:
        stack = file.create_dataset(DATA, (0, *shape), maxshape=(None, *shape), **settings)
        file.swmr_mode = True
        for number, chunk in enumerate(chunks):
            stack.id.set_extent((number + 1, *shape))
            stack.id.write_direct_chunk((number, 0, 0), chunk)
            stack.flush()


def write_presized(path, frames, shape, settings, chunks):
    """As Odin: the dataset has its full size from the start, and its chunks appear."""
    with h5py.File(path, "w", libver=SWMR_FORMAT) as file:
        stack = file.create_dataset(DATA, (frames, *shape), **settings)
        file.swmr_mode = True
        for number, chunk in enumerate(chunks):
            stack.id.write_direct_chunk((number, 0, 0), chunk)
            stack.flush()


def write_master(path, frames, shape, settings, chunks, per_file):
    """As an Eiger: first a master file with links to all data files, then each of those, whole."""
    starts = range(0, frames, per_file)
    prefix = path.stem.removesuffix("_master")
    names = [f"{prefix}_data_{i + 1:06}.h5" for i in range(len(starts))]
    unfinished = path.with_name(f".{path.name}.part")
    with h5py.File(unfinished, "w") as file:
        file["/entry/instrument/detector/detectorSpecific/nimages"] = np.uint32(frames)
        file["/entry/instrument/detector/detectorSpecific/ntrigger"] = np.uint32(1)
        for i, name in enumerate(names):
            file[f"{DATA}_{i + 1:06}"] = h5py.ExternalLink(name, DATA)
    unfinished.replace(path)
    for start, name in zip(starts, names, strict=True):
        with h5py.File(unfinished, "w") as file:
            stack = file.create_dataset(DATA, (min(per_file, frames - start), *shape), **settings)
            stack.attrs.update(image_nr_low=start + 1, image_nr_high=start + len(stack))
            for number in range(len(stack)):
                stack.id.write_direct_chunk((number, 0, 0), next(chunks))
        unfinished.replace(path.with_name(name))


def acquire(
    path,
    writer="swmr",
    frames=1000,
    rate=100.0,
    shape=(512, 512),
    compression="deflate",
    seed=0,
    per_file=100,
    before_frame=None,
):
    """Writes a run, and returns the seconds from the start of its first frame to its end.

    `before_frame` is called with the number of each frame, and may hold the detector up.
    """
    images, order = simulate(frames, shape, seed)
    settings = storage(shape, compression)
    compressed = compress(images, settings)
    start = time.monotonic()

    def exposures():
        for number, which in enumerate(order):
            if before_frame:
                before_frame(number)
            if (early := start + number / rate - time.monotonic()) > 0:
                time.sleep(early)
            yield compressed[which]

    if writer == "master":
        write_master(Path(path), frames, shape, settings, exposures(), per_file)
    else:
        write = {"swmr": write_swmr, "presized": write_presized}[writer]
        write(path, frames, shape, settings, exposures())
    return time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(
        description="A simulated detector.", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("path", help="the file to write or replace")
    add("--writer", choices=["swmr", "presized", "master"], default="swmr", help="how it grows")
    add("--frames", type=int, default=1000, help="in the whole run")
    add("--rate", type=float, default=100, help="frames a second; inf for no pauses")
    add("--shape", type=int, nargs=2, default=(512, 512), metavar="N", help="rows and columns")
    add("--compression", choices=["none", "deflate", "bitshuffle-lz4"], default="deflate",
        help="bitshuffle-lz4 needs hdf5plugin")  # fmt: skip
    add("--seed", type=int, default=0, help="of the random numbers")
    add("--per-file", type=int, default=100, help="frames in each data file of a master")
    arguments = parser.parse_args()
    seconds = acquire(**vars(arguments))
    print(f"wrote {arguments.frames} frames in {seconds:.2f} s, the last at {time.time():.3f}")


if __name__ == "__main__":
    main()
