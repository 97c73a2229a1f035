"""The example jobs, against the same workflows written in NumPy and SciPy."""

import h5py
import numpy as np
import pytest
import scipy.signal
import scipy.sparse
from compare import assert_same
from harness import ROOT, Stored, corpus_file, read_all
from samples import BITSHUFFLE_LZ4, DEFLATE, counts, values
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run(mill, job, ranks=2, **params):
    settings = [word for name, value in params.items() for word in ("--set", f"{name}={value}")]
    outcome = mill.run(ROOT / "jobs" / f"{job}.yaml", *settings, ranks=ranks)
    assert not outcome.warnings
    return outcome.data


def assert_tomography(data, raw, darks, flats, sinograms, outlier=0.1):
    dark, flat = (x.mean(axis=0, dtype="float64").astype("float32") for x in (darks, flats))
    seen = np.where(flat > dark, (raw.astype("float32") - dark) / (flat - dark), 1)
    usual = ndimage.median_filter(seen, size=(1, 3, 3))
    clean = np.where(abs(seen - usual) > outlier, usual, seen)
    assert (clean != seen).any()
    absorbance = np.float32(-np.log(np.maximum(clean, 1e-6), dtype="float64"))
    assert_same(data["exchange/data"], absorbance.swapaxes(0, sinograms), 4)
    means = clean.mean(axis=(1, 2), dtype="float64").astype("float32")
    assert_same(data["stats/mean_transmission"], means, 1)


def scan():
    raw, darks = counts((25, 9, 16), rate=600), counts((4, 9, 16), seed=1, rate=20)
    flats = counts((5, 9, 16), seed=2, rate=1000)
    raw[3, 4, 5], raw[7, :4, :4], flats[:, 8, 8] = 60000, 0, 0
    return raw, darks, flats


def test_tomography(mill):
    raw, darks, flats = scan()
    names = ["exchange/data", "exchange/data_dark", "exchange/data_white", "exchange/theta"]
    mill.save("scan.h5", dict(zip(names, [raw, darks, flats, np.arange(25.0)])))
    data = run(mill, "tomography", scan="scan.h5", sinograms=1, compression="bitshuffle-lz4")
    assert_tomography(data, raw, darks, flats, 1)
    assert_same(data["exchange/theta"], np.arange(25.0))


@pytest.mark.parametrize("ranks, sinograms", [(1, 0), (3, 1)])
def test_tomography_of_a_tooth(mill, ranks, sinograms):
    path = corpus_file("tomopy-tomopy/tooth.h5")
    stacks = [read_all(path)[f"exchange/data{kind}"] for kind in ["", "_dark", "_white"]]
    data = run(mill, "tomography", ranks, scan=path, sinograms=sinograms, outlier=0.02)
    assert_tomography(data, *stacks, sinograms, 0.02)


def test_nxtomo(mill):
    raw, darks, flats = scan()
    key = np.random.default_rng(0).permutation([0] * 25 + [2] * 4 + [1] * 5 + [3])
    frames = np.zeros((35, 9, 16), "uint16")
    frames[key == 0], frames[key == 1], frames[key == 2] = raw, flats, darks
    arrays = {
        "entry/instrument/detector/data": Stored(frames, chunks=(1, 9, 16), **BITSHUFFLE_LZ4),
        "entry/instrument/detector/image_key": key,
        "entry/sample/rotation_angle": np.arange(35.0),
    }
    mill.save("scan.nxs", arrays)
    data = run(mill, "tomography_nxtomo", sinograms=1)
    assert_tomography(data, raw, darks, flats, 1)
    assert_same(data["exchange/theta"], np.flatnonzero(key == 0) * 1.0)


def test_nxtomo_from_a_beamline(mill):
    path = corpus_file("DiamondLightSource-httomo/k11-18014.nxs")
    places = {
        "frames_at": "/entry/imaging/data",
        "keys_at": "/entry/instrument/imaging/image_key",
        "angles_at": "/entry/imaging/gts_theta_value",
    }
    with h5py.File(path) as file:
        frames, key, angles = (file[place][()] for place in places.values())
    data = run(mill, "tomography_nxtomo", 3, scan=path, **places)
    assert_tomography(data, frames[key == 0], frames[key == 2], frames[key == 1], 0)
    assert_same(data["exchange/theta"], angles[key == 0])


def check_crystallography(mill, files, frames, mask, ranks, every):
    with h5py.File(mill.folder / "master.h5", "w") as master:
        master["entry/instrument/detector/detectorSpecific/pixel_mask"] = mask
        for k, file in enumerate(files):
            master[f"entry/data/data_{k + 1:06}"] = h5py.ExternalLink(file, "/entry/data/data")
    data = run(mill, "crystallography", ranks, every=every)

    good = frames * ((mask == 0) & (frames < 65535))
    strong = (good >= 10).sum(axis=(1, 2))
    assert (strong >= 20).any()
    assert_same(data["strong_pixels"], strong)
    assert_same(data["hits/index"], np.flatnonzero(strong >= 20))
    assert_same(data["hits/data"], frames[strong >= 20])
    assert_same(data["sum"], good.sum(axis=0))
    assert_same(data["max"], good.max(axis=0))
    starts = range(0, len(good) - every + 1, every)
    assert_same(data["summed"], [good[k : k + every].sum(axis=0) for k in starts])


def test_crystallography(mill):
    frames, mask = counts((27, 20, 31)), np.uint32(counts((20, 31), rate=0.1))
    frames[[2, 3, 11, 26], 5:8] += 50
    frames[:, 9] = 65535
    files = [f"data_{k}.h5" for k in range(3)]
    for file, part in zip(files, np.split(frames, [10, 20])):
        mill.save(file, {"entry/data/data": Stored(part, chunks=(1, 20, 31), **BITSHUFFLE_LZ4)})
    check_crystallography(mill, files, frames, mask, ranks=3, every=4)


@pytest.mark.parametrize("ranks", [1, 3])
def test_crystallography_on_an_eiger_frame(mill, ranks):
    path = corpus_file("silx-kit-hdf5plugin/bitshuffle.h5")
    frames = read_all(path)["entry/data/data"]
    mask = np.zeros(frames.shape[1:], "uint8")
    mask[1000:1100] = 1
    check_crystallography(mill, [str(path)], frames, mask, ranks, every=1)


@pytest.mark.parametrize("job", ["azimuthal_rings", "azimuthal_csr"])
def test_azimuthal_integration(mill, job):
    frames, norm = counts((11, 24, 30), "int32", rate=40), values((24, 30), low=1, high=3)
    frames[:, 7], frames[4, :, 12] = -1, 70000
    radius = np.hypot(*(np.mgrid[:24, :30] - 11.5))
    ring = radius.astype("int16")
    if job == "azimuthal_rings":
        weights = np.float32(ring.ravel() == np.arange(25)[:, None])
        geometry, params = {"ring": ring}, {"rings": 25}
    else:
        weights = np.float32(np.maximum(1 - abs(radius.ravel() - np.arange(25)[:, None]), 0))
        matrix = scipy.sparse.csr_matrix(weights)
        geometry = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        params = {}
    mill.save("scan.h5", {"entry/data/data": frames})
    mill.save("geometry.h5", geometry | {"norm": norm})
    data = run(mill, job, **params)

    valid = (frames >= 0) & (frames < 65535)
    signal, weight = (np.longdouble(valid * x).reshape(11, -1) @ weights.T for x in (frames, norm))
    assert_same(data["intensity"], np.float64(signal / weight), 4)
    assert_same(data["mean_intensity"], np.float64(signal.sum(axis=0) / weight.sum(axis=0)), 4)


@pytest.mark.parametrize("scan_shape", [(5, 7), (35,)])
def test_stem4d(mill, scan_shape):
    patterns = counts((*scan_shape, 16, 18), rate=9000)
    mill.save("scan.h5", {"data": patterns})
    data = run(mill, "stem4d", centre_y=7.5, centre_x=9, bright=3, inner=4.5, outer=7)

    y, x = np.mgrid[:16, :18]
    radius = np.hypot(y - 7.5, x - 9)
    assert_same(data["bright_field"], patterns[..., radius <= 3].sum(axis=-1))
    assert_same(data["dark_field"], patterns[..., (radius >= 4.5) & (radius <= 7)].sum(axis=-1))
    flat = patterns.reshape(35, 16, 18)
    centres = np.array([ndimage.center_of_mass(pattern) for pattern in flat]) - [7.5, 9]
    for axis, centre in zip("yx", centres.T):
        expected = centre.reshape(scan_shape)
        np.testing.assert_allclose(
            data[f"centre_of_mass/{axis}"], expected, atol=1e-13, strict=True
        )
    assert_same(data["mean_pattern"], flat.mean(axis=0))


def assert_climate(data, field, month):
    precise = np.longdouble(field)
    climatology = np.float64([np.nanmean(precise[month == k], axis=0) for k in range(12)])
    assert_same(data["mean"], np.float64(np.nanmean(precise, axis=0)), 2)
    assert_same(data["std"], np.float64(np.nanstd(precise, axis=0)), 4)
    assert_same(data["climatology"], climatology, 2)
    assert_same(data["anomaly"], np.float32(field - climatology[month]), 1)


def test_climate(mill):
    fields, days = [], np.arange(0, 3 * 365, 5)
    for year, times in enumerate(np.split(days, 3)):
        packed = values((73, 6, 8), "int16", year)
        packed[:, 0, 0] = -99
        attrs = {"scale_factor": 0.25, "add_offset": 280.0 + year, "_FillValue": np.int16(-99)}
        arrays = {
            "sst": Stored(packed, attrs, chunks=(10, 6, 8), **DEFLATE),
            "time": Stored(times, {"units": "days since 2001-01-01"}),
        }
        mill.save(f"sst_{2001 + year}.nc", arrays)
        fields.append(np.where(packed == -99, np.nan, packed * 0.25 + 280 + year))
    month = (np.datetime64("2001-01-01") + days).astype("datetime64[M]").astype(int) % 12
    assert_climate(run(mill, "climate", 3), np.concatenate(fields), month)


def test_climate_of_the_sea_surface(mill):
    path = corpus_file("gauteh-hidefix/coads_climatology.nc4")
    original = read_all(path)
    field = np.where(original["SST"] == np.float32(-1e34), np.nan, np.float64(original["SST"]))
    data = run(mill, "climate", files=path, variable="SST", time_variable="TIME")
    assert_climate(data, field, np.arange(12))
    for coordinate in ["TIME", "COADSX", "COADSY"]:
        assert_same(data[coordinate], original[coordinate])


def test_recordings(mill):
    raw = values((5003, 16), "int16")
    stored = Stored(raw, chunks=(128, 4), **DEFLATE)
    mill.save("recording.nwb", {"acquisition/ElectricalSeries/data": stored})
    data = run(mill, "recordings", 3)

    weights = scipy.signal.firwin(301, 500, fs=30000)
    referenced = np.float32(raw - np.median(raw, axis=1, keepdims=True))
    expected = ndimage.correlate1d(referenced, weights, axis=0)[::12]
    np.testing.assert_allclose(data["weights"], weights, rtol=0, atol=1e-16, strict=True)
    np.testing.assert_allclose(data["data"], expected, rtol=2e-7, atol=1e-12, strict=True)
    assert_same(data["rate"], 2500.0)


def test_droplets(mill):
    frames = counts((7, 12, 15), rate=25)
    mill.save("scan.h5", {"entry/data/data": frames})
    data = run(mill, "droplets", source=ROOT / "jobs/kernels/droplets.c")

    charge = np.zeros(frames.shape, "float32")
    padded = np.pad(frames, ((0, 0), (1, 1), (1, 1)))
    for k, row, column in np.argwhere(frames >= 30):
        around = padded[k, row : row + 3, column : column + 3]
        charge[k, row, column] = around.sum() if around.argmax() == 4 else 0
    assert_same(data["charge"], charge)
    assert_same(data["photons"], np.count_nonzero(charge, axis=(1, 2)))
