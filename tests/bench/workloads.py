"""The benchmark's inputs, and what each job must make of them."""

import h5py
import hdf5plugin
import numpy as np
from scipy.ndimage import median_filter

DISTINCT = 16  # frames drawn; the rest repeat them chunk by chunk


def stack(file, frames, draw, **filters):
    first = draw(0)
    shape = (frames, *first.shape)
    data = file.create_dataset("data", shape, first.dtype, chunks=(1, *first.shape), **filters)
    for i in range(DISTINCT):
        data[i] = draw(i)
    data.flush()
    stored = [data.id.read_direct_chunk((i, 0, 0))[1] for i in range(DISTINCT)]
    for i in range(DISTINCT, frames):
        data.id.write_direct_chunk((i, 0, 0), stored[i % DISTINCT])


def detector_frames(rng, background=0.05):
    """A function that draws frame i, and the gaps between the modules."""
    y, x = np.mgrid[:2162, :2068]
    r = np.hypot(y - 1081, x - 1034)
    rate = background + 2 * np.exp(-r / 250) + 0.6 * np.exp(-(((r - 700) / 90) ** 2))
    gap = (y % 550 >= 512) | ((x >= 1028) & (x < 1040))

    def draw(i):
        frame = rng.poisson(rate).astype("u2")
        if i % 8 == 0:
            frame.flat[rng.integers(0, frame.size, 600)] = rng.integers(100, 9000, 600)
        frame[gap] = 65535
        return frame

    return draw, gap


def detector(file, frames, rng, background=0.05, filters=None):
    draw, gap = detector_frames(rng, background)
    stack(file, frames, draw, **(filters or hdf5plugin.Bitshuffle(cname="lz4")))
    file["mask"] = gap.astype("u4")


def dense(file, frames, rng):
    detector(file, frames, rng, background=14)


def tomo(file, frames, rng):
    y, x = np.mgrid[:2048, :2048]
    beam = 30000 * np.exp(-((y - 1024) ** 2 + (x - 1024) ** 2) / 6e6)

    def shot(transmission):
        return (100 + rng.normal(beam * transmission, np.sqrt(beam * transmission + 4))).astype(
            "u2"
        )

    def draw(i):
        return shot(np.exp(-np.sqrt(np.maximum(0, 1 - ((x - 900 - 16 * i) / 600) ** 2))))

    stack(file, frames, draw)
    file["flat"] = np.stack([shot(1.0) for _ in range(4)])
    file["dark"] = np.stack([shot(0.0) for _ in range(4)])


def climate_fields(rng):
    y, x = np.mgrid[:721, :1440]

    def draw(i):
        waves = 6 * np.sin(x / 37 + i / 3) * np.cos(y / 23)
        kelvin = 250 + 50 * np.sin(np.pi * y / 720) + waves + rng.normal(0, 0.3, y.shape)
        return (np.round(kelvin * 512) / 512).astype("f4")

    return draw


def climate(file, frames, rng):
    stack(file, frames, climate_fields(rng), shuffle=True, compression="gzip", compression_opts=1)


def generate(workload, path, frames):
    """`frames` is a multiple of DISTINCT. Returns the decoded and the stored bytes."""
    with h5py.File(path, "w") as file:
        workload(file, frames, np.random.default_rng(7))
        return file["data"].nbytes, file["data"].id.get_storage_size()


def check_detector(source, result):
    good = source["data"][:DISTINCT] * (source["mask"][:] == 0)
    repeats = len(source["data"]) // DISTINCT
    np.testing.assert_array_equal(result["sum"], good.sum(axis=0) * repeats)
    np.testing.assert_array_equal(result["max"], good.max(axis=0))
    np.testing.assert_array_equal(result["count"], np.tile((good > 50).sum(axis=(1, 2)), repeats))


def check_median(source, result):
    np.testing.assert_array_equal(result["median"], np.median(source["data"][:DISTINCT], axis=0))


def sampled(source):
    return np.linspace(0, len(source["data"]) - 1, 4).astype(int)


def check_recompress(source, result):
    for i in sampled(source):
        np.testing.assert_array_equal(
            result["data"][i], source["data"][i] * (source["mask"][:] == 0)
        )


def check_tomo(source, result):
    dark = source["dark"][:].mean(axis=0, dtype="f4")
    span = source["flat"][:].mean(axis=0, dtype="f4") - dark
    for i in sampled(source)[::3]:
        raw = source["data"][i].astype("f4")
        middle = median_filter(raw, 3)
        seen = (np.where(raw - middle > 1000, middle, raw) - dark) / span
        np.testing.assert_allclose(result["data"][i], -np.log(np.maximum(seen, 1e-6)), rtol=1e-6)


def check_climate(source, result):
    field = source["data"][:DISTINCT].astype("f8")
    np.testing.assert_allclose(result["mean"], field.mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(result["std"], field.std(axis=0), rtol=1e-13)
