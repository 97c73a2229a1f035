"""Deflate outputs that the GPU encodes, read back by h5py and by zlib."""

import zlib

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("gpu")
SHAPE = (3, 600, 820)


def fields():
    rng = np.random.default_rng(3)
    step, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    waves = 6 * np.sin(x / 37 + step) * np.cos(y / 23)
    kelvin = 280 + waves + rng.normal(0, 0.3, SHAPE)
    return {
        "kelvin": kelvin.astype("f4"),
        "anomaly": kelvin - kelvin.mean(axis=0),
        "packed": ((kelvin - 280) * 500).astype("i2"),
        "masked": np.where(waves > 1, 1e20, kelvin).astype("f4"),
        "mask": waves > 1,
        "counts": rng.poisson(0.3, SHAPE).astype("u2"),
        "constant": np.full(SHAPE, 1.234),
        "noise": rng.integers(0, 256, SHAPE, "u1"),
    }


def write(mill, arrays, *options, compression="deflate", chunks=None, **how):
    storage = {"compression": compression} | ({"chunks": chunks} if chunks else {})
    datasets = {f"/{name}": {"expr": name, **storage} for name in arrays}
    outcome = mill.run(
        {"inputs": mill.save("in.h5", arrays), "datasets": datasets}, *options, **how
    )
    for name, array in arrays.items():
        np.testing.assert_array_equal(outcome.data[name], array, strict=True)
    return outcome


def stored_chunks(outcome, name):
    with h5py.File(outcome.output) as file:
        data = file[name]
        starts = [tuple(part.start for part in chunk) for chunk in data.iter_chunks()]
        return [data.id.read_direct_chunk(start)[1] for start in starts]


@pytest.mark.parametrize("chunks", [None, [2, 367, 429]])
def test_chunks_are_about_as_small_as_zlib_makes_them(mill, chunks):
    arrays = fields()
    outcome = write(mill, arrays, chunks=chunks)
    assert outcome.report["compressing_seconds"] == 0
    for name in arrays:
        stored = stored_chunks(outcome, name)
        by_zlib = [zlib.compress(zlib.decompress(chunk), 1) for chunk in stored]
        assert sum(map(len, stored)) <= 1.1 * sum(map(len, by_zlib)), name


def test_stored_bytes_do_not_depend_on_batches_or_ranks(mill):
    arrays = fields()
    one = write(mill, arrays, chunks=[1, 400, 820])
    other = write(mill, arrays, "--batch", "1", chunks=[1, 400, 820], ranks=2)
    for name in arrays:
        assert stored_chunks(one, name) == stored_chunks(other, name), name


@pytest.mark.parametrize(
    ("compression", "chunks", "options"),
    [
        ("deflate:0", None, ()),
        ("deflate:5", None, ()),
        ("deflate", [1, 60, 60], ()),
        ("deflate", list(SHAPE), ("--device-memory", "32M")),
    ],
)
def test_the_host_takes_other_levels_and_unsuitable_chunks(mill, compression, chunks, options):
    arrays = {"kelvin": fields()["kelvin"]}
    outcome = write(mill, arrays, *options, compression=compression, chunks=chunks)
    assert outcome.report["compressing_seconds"] > 0


def test_the_host_takes_small_batches(mill):
    outcome = write(mill, {"rows": fields()["kelvin"][:, :20]}, "--batch", "1", chunks=[1, 20, 820])
    assert outcome.report["compressing_seconds"] > 0


@pytest.mark.parametrize("compression", ["deflate", "bitshuffle-lz4"])
def test_an_unlimited_axis_grows_into_the_fill_value(mill, compression):
    kelvin = fields()["kelvin"]
    with h5py.File(mill.folder / "in.h5", "w") as file:
        time = file.create_dataset("time", data=np.arange(3.0), maxshape=(None,))
        time.make_scale("time")
        time.attrs["_Netcdf4Dimid"] = np.int32(0)
        file.create_dataset("x", data=kelvin, maxshape=(None, *SHAPE[1:]))
        file["x"].dims[0].attach_scale(time)
    dataset = {"expr": "x", "like": "x", "fill_value": -7.5, "chunks": [2, 100, 820]}
    job = {"inputs": {"x": "in.h5:/x"}, "datasets": {"/x": dataset | {"compression": compression}}}
    outcome = mill.run(job)
    assert outcome.report["compressing_seconds"] == 0
    with h5py.File(outcome.output, "a") as file:
        file["x"].resize(4, axis=0)
        np.testing.assert_array_equal(file["x"][:3], kelvin)
        assert (file["x"][3:] == -7.5).all()
