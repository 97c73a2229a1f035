"""Lazy arrays against NumPy."""

import inspect
import pickle
import re
import warnings

import h5py
import numpy as np
import pytest
import yaml
from built_package import h5mill
from harness import ROOT, Stored
from scipy import ndimage

X = np.random.default_rng(1).integers(0, 900, (12, 5, 6)).astype("u2")


@pytest.fixture
def x(mill):
    for i in range(3):
        stored = Stored(
            X[4 * i : 4 * i + 4], {"long_name": "counts"}, chunks=(2, 5, 6), compression="gzip"
        )
        mill.save(f"run_{i}.h5", {"data": stored})
    return h5mill.open(mill.folder / "run_*.h5", "/data")


def assert_equal(got, expected):
    np.testing.assert_array_equal(got, np.asarray(expected), strict=True)


def test_the_first_example(mill, x):
    assert (x.shape, x.dtype, len(x), x.chunks) == (X.shape, X.dtype, 12, (2, 5, 6))
    dark = np.full((5, 6), 300, "f4")
    clean, expected = (np.maximum(it.astype("f4") - dark, 0) for it in (x, X))
    dark[:] = 0  # which must not reach the lazy array
    total, peak = h5mill.compute(
        clean.sum(axis=0), x.max(axis=(1, 2)), report=mill.folder / "r.json"
    )
    assert_equal(total, expected.sum(axis=0))
    assert_equal(peak, X.max(axis=(1, 2)))
    assert yaml.safe_load((mill.folder / "r.json").read_text())["passes"] == 1
    assert_equal(np.asarray(clean), expected)
    assert_equal(h5mill.eval("median(x, axis=0) + n", x=x, n=2), np.median(X, axis=0) + 2)

    clean.save(mill.folder / "out.h5", "/clean", compression="zstd", chunks=(3, 5, 6), like=x)
    with h5py.File(mill.folder / "out.h5") as file:
        assert_equal(file["clean"][:], expected)
        assert (file["clean"].chunks, file["clean"].attrs["long_name"]) == ((3, 5, 6), "counts")
    with pytest.raises(h5mill.Error, match="exists"):
        clean.save(mill.folder / "out.h5")
    h5mill.save(mill.folder / "out.h5", {"a": x, "/b/c": np.arange(3)}, overwrite=True)
    assert_equal(h5mill.open(mill.folder / "out.h5", "b/c").compute(), np.arange(3))


def test_numpy_gives_the_same(x):
    cases = """
        x[(0, 1),]; x[1,]; x.astype(None, copy=False); np.size(x, axis=1); f"{x.max():4d}" == " 898"
        x[0] + np.broadcast_to(np.float32([1, 2, 3, 4, 5, 6]), (2, 5, 6))
        x[2]; x[-1, ::-2]; x[..., None, 1]; x[()]; x[np.int64(1) : np.int8(9) : 3]; x[:, [4, 0]]
        x[np.array([5, 1, 5])]; x[x[:, 0, 0] > 400]; x[x > 800]; x[range(3)]; x.T
        7 - x[0].astype(int); x * np.float32(0.5); np.float64(2) * x; x * 0.5; x // 7 % 5
        -x.astype('>i4').astype(float) ** 2; x * 1j; (x + 1j).imag; ~x; x << 1 | 1; abs(x - 500.0)
        +x; x == 3; X[0] >= x; x + [1, 2, 3, 4, 5, 6]; x + np.arange(6, dtype='>f8')[::-1]
        x[0] @ x[1].T; x.reshape(-1, 6); x.reshape((3, 4, 30)); x.transpose(2, 0, 1)
        x.sum((0, np.int64(2)), 'i8', keepdims=True); np.amax(x, 1); x.clip(5, 400)
        np.where(x > 9, x, np.nan); np.nonzero(x > 890)[2]; np.where(x > 890)[0]
        np.sort(x, axis=0); np.concatenate([x, X[:2]]); np.stack((x, x), -1)
        np.pad(x, 1, mode='edge'); np.median(x, 0); np.histogram(x, 4, (0, 900))[0]
        np.histogram(x, 4, (0, 900))[1]; np.count_nonzero(x, axis=0); np.cumsum(x, 0)
        np.true_divide(x, 4); np.shape(x); np.sum(x, out=None); x[:0]; x * -0.0
        np.linalg.lstsq(x[0], x[1, :, 0])[2].astype(int)
        np.copysign(1, (x * -0.0)[0, 0, 0].item())
    """
    texts = [text.strip() for text in re.split("[;\n]", cases.strip())]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", h5mill.Warning)
        lazy = [eval(text, {"x": x, "X": X, "np": np}) for text in texts]
        results = h5mill.compute(*lazy)
    for text, got in zip(texts, results, strict=True):
        expected = np.asarray(eval(text, {"x": X, "X": X, "np": np}))
        np.testing.assert_array_equal(got, expected, err_msg=text, strict=True)


def test_functions_that_numpy_lacks(x):
    assert_equal(
        h5mill.median_filter(x, (1, 3, 3), mode="nearest").compute(),
        ndimage.median_filter(X, (1, 3, 3), mode="nearest"),
    )
    labels = np.arange(12) % 3
    assert_equal(
        h5mill.group_max(x, labels, 3).compute(), [X[labels == k].max(0) for k in range(3)]
    )
    assert h5mill.attribute(x, "long_name") == "counts"


def test_the_examples_of_the_manual_give_what_the_language_gives():
    """Each is also Python, with h5mill's functions for its names."""
    page = (ROOT / "docs/expressions.md").read_text()
    names = {name: getattr(h5mill, name) for name in dir(h5mill)} | {
        "nan": np.nan,
        "inf": np.inf,
        "pi": np.pi,
    }
    lets = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["let"]
    values = {name: eval(text, names) for name, text in lets.items()}
    examples = re.findall(
        r"\| `([^`]+)` \| (?:about )?`[^`]+` \w+ \|$",
        page.split("## CF conventions")[0],
        re.MULTILINE,
    )
    texts = [
        text.replace("\\|", "|")
        for text in examples
        if not re.search(r" in |!= float32|[if]info", text)
    ]
    assert len(texts) > 150
    types = {name: getattr(np, name) for name in ["uint8", "float32"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", h5mill.Warning)
        as_python = [re.sub(r"\b(uint8|float32)\b(?!\()", r"types['\1']", text) for text in texts]
        got = h5mill.compute(
            *(eval(text, names | values | {"types": types}) for text in as_python), backend="cpu"
        )
        for text, array in zip(texts, got, strict=True):
            expected = h5mill.eval(text, values, backend="cpu")
            np.testing.assert_array_equal(array, expected, err_msg=text, strict=True)


def test_every_function_has_a_signature_and_a_docstring():
    assert str(inspect.signature(h5mill.fbp)) == "(x, theta, centre, filter=..., size=...)"
    assert all(getattr(h5mill, name).__doc__.strip() for name in dir(h5mill))


@pytest.mark.parametrize(
    "text, named",
    [
        ("np.prod(x)", "numpy.prod"),
        ("np.arcsinh(x)", "arcsinh"),
        ("np.add.reduce(x)", "add.reduce"),
        ("np.emath.sqrt(x)", "sqrt"),
        ("np.sum(x, where=True)", "where"),
        ("np.add(x, 1, out=X)", "out"),
        ("x.prod()", "prod"),
        ("h5mill.kron", "kron"),
        ("x + '1'", "text"),
        ("x * np.matrix([1])", "np.matrix"),
        ("x.__setitem__(0, 1)", "cannot be changed"),
        ("x.compute(host_memory='much')", "host_memory= takes"),
        ("h5mill.open('a.h5')", "name of a dataset"),
        ("3 in x", "`in`"),
        ("x + {}", "dict"),
        ("x + np.ma.array([1])", "mask"),
        ("x + np.array(['a'])", "<U1"),
        ("x.astype(object)", "object"),
        ("h5mill.sqrt()", "'x'"),
        ("bool(x)", "not one value"),
        ("x[x > 3].shape", "depends on the values"),
        ("x.compute(speed=3)", "speed"),
        ("x.compute(gpu=900)", "no usable device 900"),
        ("x + np.ones(7)", "do not broadcast"),
        ("x[12]", "out of range"),
        ("h5mill.eval('1', {'a: b': 1})", "cannot be a name"),
        ("x.save('a\\0.h5')", "NUL"),
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_what_is_wrong_is_named(x, text, named):
    with pytest.raises(TypeError, match=re.escape(named)):
        eval(text, {"x": x, "X": X.copy(), "np": np, "h5mill": h5mill})


def test_a_dataset_of_h5py_is_not_loaded(mill, x):
    with h5py.File(mill.folder / "run_0.h5") as file, pytest.raises(TypeError):
        x[:4] + file["data"]


def test_files_that_come_after_opening_are_an_error(mill, x):
    mean = x.sum() / x.size
    mill.save("run_3.h5", {"data": Stored(X[:2], {"long_name": "counts"})})
    for use in [mean.compute, lambda: x.batches(4)]:
        with pytest.raises(h5mill.Error, match="changed its shape"):
            use()


def test_a_broadcast_array_is_copied_but_not_expanded(x):
    gain = np.ones(6, "f4")
    scaled = x[0, 0] * np.broadcast_to(gain, (10**6, 10**6, 6))
    gain[:] = 0
    assert_equal(scaled[5, 7].compute(), X[0, 0].astype("f4"))


def test_failures_and_warnings(mill, x):
    with pytest.raises(h5mill.Error, match="absent.h5") as raised:
        h5mill.open(mill.folder / "absent.h5", "/data")
    assert raised.value.status == 1
    with pytest.raises(h5mill.Error, match="out of range"):
        x[x[0, 0]].compute()
    with pytest.raises(h5mill.Error):
        h5mill.zeros((10**6, 10**6, 10**3)).compute()
    with pytest.warns(h5mill.Warning, match="wraps around") as warned:
        (x - 1).compute()
    assert [it.filename for it in warned] == [__file__]


@pytest.mark.parametrize("name", ["${p0}: [x] #1", "'\"\\n", "0042", "größe 😀", "a) + (b"])
def test_names_stay_data(mill, name, monkeypatch):
    folder = mill.folder / "[a]*"
    folder.mkdir()
    monkeypatch.chdir(folder)
    h5mill.save(f"{name}.h5", {name: X})
    with h5py.File(f"{name}.h5", "r+") as file:
        assert list(file) == [name]
        file[name].attrs.update({name: 3, "units": "1"})
    opened = h5mill.open(f"{name}.h5", name)
    monkeypatch.chdir(mill.folder)
    assert_equal((opened * h5mill.attribute(opened, name)).compute(), X * 3)
    assert h5mill.attribute(opened, "units") == "1"


def test_long_chains_pickles_and_text(x):
    chain = x
    for _ in range(300):
        chain = chain + 1
    assert_equal(pickle.loads(pickle.dumps(x + 1)).compute(), X + 1)
    assert_equal(chain.compute(), X + 300)
    assert [int(row[0, 0]) for row in x[:3]] == list(X[:3, 0, 0])
    text = repr(np.sqrt(x) + np.ones(6))
    assert "(12, 5, 6) float64, 2,880 bytes" in text
    assert "sqrt(x0)" in text and "run_*.h5:/data" in text


def test_a_job_file(mill, x, monkeypatch):
    monkeypatch.chdir(mill.folder)
    job = {
        "params": {"scan": None, "gain": 1},
        "inputs": {"x": "${scan}:/data", "dark": None},
        "output": "out.h5",
        "datasets": {"/y": "(x + dark) * gain"},
    }
    report = h5mill.run(mill.job_file(job), params={"scan": "run_1.h5", "gain": 2, "dark": X[0]})
    assert report["passes"] == 1
    with h5py.File("out.h5") as file:
        assert_equal(file["y"][:], (X[4:8] + X[0]) * 2)
