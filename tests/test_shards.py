"""--shards: files beside the output, joined as virtual datasets."""

import h5py
import numpy as np
from compare import assert_same
from harness import Stored, read_all
from samples import counts

X = counts((23, 30, 40))
KEEP = X[:, 0, 0] > 2
DATASETS = {
    "plain": ("x * 2", X * 2),
    "packed": ({"expr": "x", "compression": "bitshuffle-lz4"}, X),
    "tiled": ({"expr": "x", "compression": "zstd", "chunks": [5, 7, 9]}, X),
    "kept": ("x[x[:, 0, 0] > 2]", X[KEEP]),
    "turned": ("transpose(x, (1, 0, 2))", X.transpose(1, 0, 2)),
    "short": ("x[:2]", X[:2]),
    "empty": ("x[:0]", X[:0]),
    "image": ("sum(x, axis=0)", X.sum(axis=0)),
    "total": ("sum(x)", X.sum()),
}


def sharded(mill):
    (mill.folder / "results").mkdir()
    inputs = mill.save("in.h5", {"x": Stored(X, chunks=(1, 30, 40))})
    job = mill.job_file({"inputs": inputs, "datasets": {k: v[0] for k, v in DATASETS.items()}})
    mill.succeed("run", job, "-o", "results/out.h5", "--shards", "--batch", 3, ranks=3)
    return job


def assert_complete(path):
    data = read_all(path)
    for name, (_, expected) in DATASETS.items():
        assert_same(data[name], expected)


def shards(mill):
    return set((mill.folder / "results").glob("out.h5?*"))


def test_they_survive_moving_the_folder(mill):
    sharded(mill)
    assert len(shards(mill)) >= 3
    output = (mill.folder / "results").rename(mill.folder / "moved") / "out.h5"
    assert_complete(output)
    with h5py.File(output) as file:
        assert file["plain"].is_virtual
    mill.expect({"inputs": {"x": "moved/out.h5:/packed"}}, {"x": X})


def test_overwriting_leaves_no_stale_shards(mill):
    job, output = sharded(mill), mill.folder / "results/out.h5"
    first = shards(mill)

    failing = mill.job_file({"datasets": {"/y": "arange(5000)[arange(6000)] + arange(6000)"}})
    mill.fail("run", failing, "-o", output, "--shards", "--overwrite", status=1, ranks=2)
    assert_complete(output)

    mill.succeed("run", job, "-o", output, "--shards", "--overwrite", ranks=2)
    assert shards(mill) and not shards(mill) & first
    assert_complete(output)

    mill.succeed("eval", "arange(3)", "-o", f"{output}:/y", "--overwrite")
    assert not shards(mill)
    assert_same(read_all(output)["y"], np.arange(3))


def test_batches_larger_than_one_write(mill):
    job = {"datasets": {"/y": "int32(arange(3 * 2 ** 22)).reshape(3, 2048, 2048)"}}
    outcome = mill.run(job, "--shards", "--no-sync", "--batch", 2)
    assert_same(outcome.data["y"], np.arange(3 * 2**22, dtype="int32").reshape(3, 2048, 2048))
