"""Files in the codecs that a GPU decodes if the planner so chooses. Without a GPU, its kernels run
on the emulator."""

import itertools
import subprocess

import h5py
import harness
import hdf5plugin
import numpy as np
import pytest
from harness import CORPUS, PROGRAM, Stored, plan

SHAPE, CHUNKS = (16, 90, 202), (1, 90, 101)
DEFLATE = {"compression": "gzip", "shuffle": True}
FILTERS = {
    "deflate": {"compression": "gzip", "compression_opts": 9},
    "checksum": DEFLATE | {"fletcher32": True},
    "lz4": hdf5plugin.LZ4(),
    "lz4_blocks": {**hdf5plugin.LZ4(nbytes=5000), "shuffle": True},
    "zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    "bitshuffle_zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "lzf": {"compression": "lzf", "shuffle": True},
    "blosclz": hdf5plugin.Blosc(cname="blosclz"),
    "blosc_lz4": hdf5plugin.Blosc(cname="lz4hc"),
    "blosc_zlib": hdf5plugin.Blosc(cname="zlib", shuffle=hdf5plugin.Blosc.NOSHUFFLE),
    "blosc_zstd": hdf5plugin.Blosc(cname="zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
}
FEW_THREADS = ("--threads", 2)


@pytest.fixture
def how():
    if harness.backend() == "cuda":
        return {}
    emulated = PROGRAM.with_name("h5mill_emulated")
    if not emulated.is_file():
        pytest.skip("needs a GPU or h5mill_emulated")
    return {"program": emulated}


def counts(dtype="u2", shape=SHAPE):
    return np.random.default_rng(5).poisson(0.7, shape).astype(dtype)


def on_device(steps):
    return {it["input"] for step in steps for it in step["decodes"] if it["on_device"]}


def verify_on_device(mill, inputs, expected, how, *options, fallbacks=0):
    job = {"inputs": inputs, "datasets": {f"/d{i}": text for i, text in enumerate(expected)}}
    assert on_device(plan(mill, job, *FEW_THREADS, *options, **how)) == set(inputs)
    outcome = mill.expect({"inputs": inputs}, expected, *FEW_THREADS, *options, **how)
    assert outcome.report["ranks"][0]["host_fallbacks"] == fallbacks


def enough_for(name, dtype="u2"):
    """A task has up to 24 zstd frames, so it takes more chunks to make 16 tasks."""
    if "zstd" in name:
        return np.tile(counts()[:1], (200, 1, 1)) + np.arange(200, dtype="u2")[:, None, None]
    return counts(dtype)


@pytest.mark.parametrize("name, dtype", list(zip(FILTERS, itertools.cycle(["u2", "f4", "i8"]))))
def test_every_codec(mill, how, name, dtype):
    x = enough_for(name, dtype)
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=CHUNKS, **FILTERS[name])})
    verify_on_device(mill, inputs, {"x": x}, how)


def test_parts_of_chunks(mill, how):
    x = counts("u1", (33, 70, 150))
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=(4, 64, 67), **DEFLATE)})
    for text in ["x", "x[1:, 3:69, 5:141]", "x[::3, ::5, 1:]", "x[:, 2:, 60:140].T"]:
        verify_on_device(mill, inputs, {text: eval(text)}, how)


@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_netcdf_applies_the_checksum_first(mill, how, dtype):
    netcdf = pytest.importorskip("netCDF4")
    x = counts(dtype)
    with netcdf.Dataset(mill.folder / "in.nc", "w") as file:
        axes = [file.createDimension(name, size) for name, size in zip("tyz", SHAPE, strict=True)]
        file.createVariable("x", dtype, axes, zlib=True, fletcher32=True, chunksizes=CHUNKS)[:] = x
    verify_on_device(mill, {"x": "in.nc:/x"}, {"x": x}, how)


def test_files_of_a_glob_share_batches(mill, how):
    x = counts()
    for i in range(4):
        mill.save(f"p{i}.h5", {"x": Stored(x[4 * i : 4 * i + 4], chunks=CHUNKS, **DEFLATE)})
    verify_on_device(mill, {"x": "p?.h5:/x"}, {"x": x}, how, "--batch", 6)


def test_files_that_end_within_a_chunk(mill, how):
    x = counts(shape=(100, 32, 64))
    for i, (first, end) in enumerate(itertools.pairwise([0, 5, 22, 41, 47, 66, 99, 100])):
        part = Stored(x[first:end], chunks=(4, 32, 64), maxshape=(None, 32, 64), **DEFLATE)
        mill.save(f"p{i}.h5", {"x": part})
    for options in [(), ("--batch", 12)]:
        verify_on_device(mill, {"x": "p?.h5:/x"}, {"x[1:]": x[1:]}, how, *options)


def test_strips_that_cut_chunks_stay_on_the_host(mill, how):
    mill.save("in.h5", {"x": Stored(counts(), chunks=CHUNKS, **DEFLATE)})
    source, layout = h5py.VirtualSource("in.h5", "x", SHAPE), h5py.VirtualLayout(SHAPE, "u2")
    layout[:, :40], layout[:, 40:] = source[:, 50:], source[:, :50]
    with h5py.File(mill.folder / "strips.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    job = {"inputs": {"x": "strips.h5:/x"}, "datasets": {"/y": "x"}}
    assert on_device(plan(mill, job, *FEW_THREADS, **how)) == set()


def test_a_chunk_with_another_header_goes_to_the_host(mill, how):
    x = counts()
    inputs = mill.save("in.h5", {"x": Stored(x, chunks=CHUNKS, **FILTERS["blosc_lz4"])})
    mill.save("other.h5", {"x": Stored(x, chunks=CHUNKS, **hdf5plugin.Blosc(cname="blosclz"))})
    with (
        h5py.File(mill.folder / "in.h5", "r+") as file,
        h5py.File(mill.folder / "other.h5") as other,
    ):
        file["x"].id.write_direct_chunk((9, 0, 0), other["x"].id.read_direct_chunk((9, 0, 0))[1])
    verify_on_device(mill, inputs, {"x": x}, how, fallbacks=1)


@pytest.mark.parametrize(
    "name, byte, cause",
    [
        ("deflate", -1, "deflate stream"),
        ("checksum", -1, "fletcher32"),
        ("lz4", 14, "wrong length"),
        ("zstd", 9, "zstd"),
        ("blosc_lz4", 18, "Blosc"),
    ],
)
def test_a_damaged_chunk_is_named(mill, how, name, byte, cause):
    inputs = mill.save("in.h5", {"x": Stored(enough_for(name), chunks=CHUNKS, **FILTERS[name])})
    with h5py.File(mill.folder / "in.h5", "r+") as file:
        stored = bytearray(file["x"].id.read_direct_chunk((9, 0, 101))[1])
        stored[byte] ^= 0x80
        file["x"].id.write_direct_chunk((9, 0, 101), bytes(stored))
    job = {"inputs": inputs, "datasets": {"/sum": "sum(x)"}}
    assert on_device(plan(mill, job, *FEW_THREADS, **how)) == {"x"}
    mentions = ["in.h5", "chunk 19 at (9, 0, 101)", cause]
    mill.run_fails(job, *FEW_THREADS, status=1, mentions=mentions, **how)


@pytest.fixture
def frames(mill):
    """1,024 chunks of 8 MiB, and one more dataset that lacks one of them."""
    with h5py.File(mill.folder / "frames.h5", "w") as file:
        for name, written in [("x", 1024), ("gaps", 1023)]:
            data = file.create_dataset(
                name, (1024, 2048, 2048), "u2", chunks=(1, 2048, 2048), **FILTERS["zstd"]
            )
            data[0] = 1
            data.flush()
            for i in range(1, written):
                data.id.write_direct_chunk((i, 0, 0), data.id.read_direct_chunk((0, 0, 0))[1])
    return {name: f"frames.h5:/{name}" for name in ["x", "gaps"]}


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("sum(x, axis=0)", (), {"x"}),
        ("float32(x) * 2", (), {"x"}),
        ("sum(x[:8], axis=0)", (), set()),
        ("sum(x, axis=0)", ("--batch", 1), set()),
        ("sum(x, axis=0)", ("--device-memory", "300M"), set()),
        ("sum(gaps, axis=0)", (), set()),
    ],
)
def test_the_gpu_is_chosen_if_it_gets_many_chunks_at_once(
    mill, cuda_build, frames, text, options, expected
):
    job = {"inputs": frames, "datasets": {"/y": text}}
    assert on_device(plan(mill, job, "--threads", 8, *options, backend="cuda")) == expected


def test_the_corpus_on_a_gpu(gpu):
    """Most of its datasets have too few chunks for the planner, so this goes around it."""
    harness.corpus_file("datasets.tsv")
    known, places = {1, 2, 3, 32000, 32001, 32004, 32008, 32015}, []
    for path in sorted(path for path in CORPUS.rglob("*") if path.is_file() and h5py.is_hdf5(path)):

        def visit(name, item, path=path):
            if (
                isinstance(item, h5py.Dataset)
                and item.chunks
                and item.size
                and item.dtype.kind in "iuf"
            ):
                creation = item.id.get_create_plist()
                filters = {creation.get_filter(i)[0] for i in range(creation.get_nfilters())}
                if filters and filters <= known:
                    places.extend([path, f"/{name}"])

        with h5py.File(path) as file:
            file.visititems(visit)
    command = [*harness.WRAPPER, PROGRAM.with_name("h5mill_decoders"), *places]
    lines = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    print(f"{len(lines) - lines.count('host')} of {len(lines)} datasets ran on the GPU")
    assert len(lines) > 2 * lines.count("host")
