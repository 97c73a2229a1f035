"""xarray's engine "h5mill" gives what its engine "netcdf4" gives."""

import json
import os
import pickle
import threading

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from built_package import h5mill
from h5mill import xarray_backend
from h5mill.xarray_backend import Backend
from harness import corpus_file
from samples import BITSHUFFLE_LZ4

pytestmark = pytest.mark.filterwarnings("error::h5mill.Warning")

FIELD = np.random.default_rng(3).normal(280, 9, (12, 20, 30))
GRID = ("time", "y", "x")
LEFT_TO_NETCDF4 = ["label", "letters", "record", "ragged"]


def add(group, name, dtype, dims, values=None, attrs=(), **how):
    variable = group.createVariable(name, dtype, dims, **how)
    variable.setncatts(dict(attrs))
    if values is not None:
        variable[: len(values) if dims else None] = values
    return variable


def write_grid(file, start=0):
    for name, length in zip(GRID, (None, 20, 30), strict=True):
        file.createDimension(name, length)
    add(file, "time", "i4", "time", start + np.arange(12), {"units": "days since 2020-01-01"})
    add(file, "x", "f4", "x", np.arange(30) / 2)
    add(file, "lat", "f8", GRID[1:], FIELD[0])
    packing = {"scale_factor": 0.01, "add_offset": 280.0, "coordinates": "lat"}
    sea = np.ma.masked_less(FIELD + start, 270)
    add(file, "sst", "i2", GRID, sea, packing, fill_value=-999, zlib=True, chunksizes=(4, 8, 16))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("xarray") / "run [1]*${a}.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.title = "awkward"
        write_grid(file)
        add(file, "y", "f4", GRID[1:], FIELD[1])  # stored as _nc4_non_coord_y
        add(file, "short", "f4", GRID, FIELD[:5], fill_value=-1, chunksizes=(2, 20, 30))
        add(file, "short_default", "i4", GRID, FIELD[:5])
        add(file, "short_unfilled", "i4", GRID, FIELD[:5], fill_value=False)
        add(file, "unwritten", "u2", GRID[1:])
        add(file, "big", ">f8", GRID, FIELD, endian="big", zlib=True, fletcher32=True)
        add(file, "unsigned", "i1", GRID[1:], FIELD[0].astype("i4") % 100, {"_Unsigned": "true"})
        add(file, "scalar", "f8", (), 2.5)
        for number, name in enumerate(["a1", "a[1]", "a*", "a?", "a\\1", "a:b ${c}", "é"]):
            add(file, name, "u8", GRID[1:], FIELD[number])
        kind = file.createEnumType("u1", "cover", {"clear": 0, "cloud": 1, "none": 255})
        add(file, "sky", kind, GRID[1:], (FIELD[0] > 280).astype("u1"), fill_value=255)
        add(file, "label", str, "y", np.array([f"row {i}" for i in range(20)], object))
        add(file, "letters", "S1", GRID[1:], np.full((20, 30), b"q"))
        pair = np.dtype([("a", "i4"), ("b", "f4")])
        add(file, "record", file.createCompoundType(pair, "pair"), "y", np.ones(20, pair))
        file.createDimension("none", None)
        add(file, "empty", "f4", ("none", "x"))
        add(file.createGroup("g[0]"), "v", "f4", GRID, FIELD + 1)
        add(file.createGroup("g[0]/deep"), "v", "f4", GRID, FIELD[:7] + 2)
        add(file.createGroup("g0"), "v", "f4", GRID, FIELD + 3)
        ragged = add(file.createGroup("g0"), "ragged", file.createVLType("i4", "list"), "y")
        for row in range(20):
            ragged[row] = np.arange(row + 1, dtype="i4")
    return path


@pytest.fixture
def reads(monkeypatch, tmp_path):
    """Even the smallest read goes to h5mill. Lists the dataset, options and report of each."""
    found, compute_job = [], xarray_backend.compute_job

    def spy(job, options, **how):
        report = tmp_path / f"{threading.get_ident()}.json"
        values = compute_job(job, options | {"report": report}, **how)
        dataset = [it for it in job.values.values() if isinstance(it, str)][-1]
        found.append((dataset, options, json.loads(report.read_text())))
        return values

    monkeypatch.setattr(xarray_backend, "compute_job", spy)
    monkeypatch.setattr(xarray_backend, "_SMALL_READ", 1)
    monkeypatch.setattr(xarray_backend, "_SMALL_COPY", 1)
    return found


def assert_same(ours, theirs):
    assert ours.encoding == theirs.encoding
    assert list(ours.variables) == list(theirs.variables)
    assert all(ours[name].chunks == theirs[name].chunks for name in theirs.variables)
    ours, theirs = ours.compute(), theirs.compute()
    for name, variable in theirs.variables.items():
        np.testing.assert_equal(ours[name].encoding, variable.encoding)
        assert ours[name].dtype == variable.dtype, name
    rest = [it.drop_vars("ragged", errors="ignore") for it in (ours, theirs)]
    xr.testing.assert_identical(*rest)
    if "ragged" in theirs:
        np.testing.assert_equal(list(ours["ragged"].values), list(theirs["ragged"].values))


def compare(path, open=xr.open_dataset, **how):
    with open(path, engine=Backend, **how) as ours, open(path, engine="netcdf4", **how) as theirs:
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"decode_cf": False},
        {"mask_and_scale": False, "drop_variables": ["lat", "big"]},
        {"group": "g[0]/deep"},
        {"group": "/g0"},
    ],
    ids=str,
)
def test_a_dataset_is_that_of_netcdf4(path, reads, how):
    compare(path, **how)
    assert reads


def test_h5mill_reads_all_numbers_and_only_when_asked(path, reads):
    with xr.open_dataset(path, engine=Backend) as file:
        assert {it[0] for it in reads} == {"/time", "/x"}
        numeric = set(file.load().variables) - {*LEFT_TO_NETCDF4, "empty"}
    assert {it[0][1:] for it in reads} == numeric
    assert all(options["backend"] == "cpu" for _, options, _ in reads)


@pytest.mark.parametrize("group", [None, "g[0]"])
def test_a_tree_is_that_of_netcdf4(path, reads, group):
    ours, theirs = (xr.open_groups(path, engine=it, group=group) for it in (Backend, "netcdf4"))
    assert list(ours) == list(theirs)
    with xr.open_datatree(path, engine=Backend, group=group) as tree:
        assert len(tree.groups) == len(theirs)
        for name, expected in theirs.items():
            assert_same(ours[name], expected)
            own = tree[name].to_dataset(inherit=False)
            xr.testing.assert_identical(
                own.get("v", own.get("sst")), expected.get("v", expected.get("sst"))
            )
    for it in [*ours.values(), *theirs.values()]:
        it.close()


def random_index(rng, length):
    ends = rng.integers(-length, length, 2)
    return [
        int(ends[0]),
        slice(None),
        slice(*ends, rng.choice([1, 2, 9])),
        slice(ends[0], None, rng.choice([-3, -1])),
        rng.integers(-length, length, rng.integers(0, 9)),
        np.sort(rng.integers(0, length, 40)),
        rng.random(length) < 0.3,
        xr.DataArray(rng.integers(0, length, 3), dims="point"),
    ][rng.integers(8)]


def test_random_selections(path, reads):
    rng = np.random.default_rng(5)
    names = ["sst", "big", "short"]
    with xr.open_dataset(path, engine=Backend) as ours:
        whole = xr.load_dataset(path, engine="netcdf4")[names]
        for turn in range(90):
            key = {dim: random_index(rng, n) for dim, n in zip(GRID, FIELD.shape, strict=True)}
            name = names[turn % 3]
            xr.testing.assert_identical(
                ours[name].variable.isel(key), whole[name].variable.isel(key)
            )


@pytest.mark.parametrize(
    "key, chunks",
    [
        (np.s_[5, 3, 3], 1),
        (np.s_[::24, :8, :8], 2),
        (np.s_[[0, 1, 2, 45], :8, :8], 2),
        (np.s_[:4, [1, 62], :8], 2),
        (np.s_[0, [1, 62], :8], 2),
        (np.s_[:4, 0, [9, 10, 62]], 2),
        (np.s_[[2, 45], [1, 62], [0, 1, 63]], 8),
    ],
)
def test_only_the_selected_chunks_are_read(tmp_path, reads, key, chunks):
    values = np.random.default_rng(1).integers(0, 256, (48, 64, 64), "u1")
    how = {"v": {"chunksizes": (4, 8, 8), "zlib": True}}
    xr.Dataset({"v": (GRID, values)}).to_netcdf(tmp_path / "a.nc", encoding=how)
    with xr.open_dataset(tmp_path / "a.nc", engine=Backend) as file:
        xr.testing.assert_equal(file["v"][key], xr.DataArray(values, dims=GRID)[key])
    assert sum(report["ranks"][0]["bytes_read"] for *_, report in reads) < (chunks + 1) * 280


def test_small_reads_are_left_to_netcdf4_unless_it_lacks_the_filter(tmp_path, monkeypatch):
    values = np.arange(60000, dtype="i4").reshape(6, -1)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["plain"] = values
        file.create_dataset("packed", data=values, **BITSHUFFLE_LZ4)
        file.create_dataset("lzf", data=values, compression="lzf")
    with xr.open_dataset(tmp_path / "a.h5", engine=Backend) as file:
        assert file["packed"][2, 5] == file["lzf"][2, 5] == 20005
        monkeypatch.delattr(xarray_backend, "compute_job")
        assert file["plain"][2, 5] == 20005


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC"])
def test_other_formats(tmp_path, reads, format):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        write_grid(file)
    compare(tmp_path / "a.nc")
    assert bool(reads) == (format == "NETCDF4_CLASSIC")


def test_dask_and_several_files(tmp_path, reads):
    pytest.importorskip("dask.array")
    for part in range(2):
        with netCDF4.Dataset(tmp_path / f"{part}.nc", "w") as file:
            write_grid(file, 12 * part)
    compare(tmp_path / "0.nc", chunks={})
    how = {"data_vars": "minimal", "coords": "minimal", "compat": "override"}
    compare(str(tmp_path / "*.nc"), xr.open_mfdataset, chunks={"time": 8}, **how)


def test_reads_at_once_share_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(16))
    shares = []

    def read(wanted, *later):
        with xarray_backend._share_of_cores(wanted) as share:
            shares.append(share)
            if later:
                thread = threading.Thread(target=read, args=later)
                thread.start()
                thread.join()

    read(10, 99, 99)
    read(99)
    assert shares == [10, 6, 1, 16]


def test_a_lazy_dataset_is_pickled_and_outlives_its_closing(path, reads, monkeypatch, tmp_path):
    monkeypatch.chdir(path.parent)
    with xr.open_dataset(path.name, engine=Backend) as file:
        stored = pickle.dumps(file)
    monkeypatch.chdir(tmp_path)
    with pickle.loads(stored) as ours, xr.open_dataset(path, engine="netcdf4") as theirs:
        assert_same(ours, theirs)
    assert "/sst" in [it[0] for it in reads]


def test_a_replaced_file_keeps_the_values_that_were_opened(tmp_path, reads):
    for name, values in [("a.nc", FIELD), ("b.nc", -FIELD)]:
        xr.Dataset({"v": (GRID, values)}).to_netcdf(tmp_path / name)
    with xr.open_dataset(tmp_path / "a.nc", engine=Backend) as file:
        os.replace(tmp_path / "b.nc", tmp_path / "a.nc")
        np.testing.assert_array_equal(file["v"], FIELD)


def test_a_damaged_chunk_is_an_error(tmp_path, reads):
    path = tmp_path / "a.nc"
    xr.Dataset({"v": (GRID, FIELD)}).to_netcdf(path, encoding={"v": {"zlib": True}})
    with h5py.File(path, "r+") as file:
        file["v"].id.write_direct_chunk((0, 0, 0), b"no deflate")
    with xr.open_dataset(path, engine=Backend) as file, pytest.raises(h5mill.Error, match="chunk"):
        file.load()


@pytest.mark.parametrize(
    "name",
    [
        "Unidata-netcdf4-python/20171025_2056.Cloud_Top_Height.nc",
        "Unidata-netcdf4-python/issue672.nc",
        "gauteh-hidefix/coads_climatology.nc4",
    ],
)
def test_public_files(reads, name):
    compare(corpus_file(name), decode_times=False)
    assert reads
