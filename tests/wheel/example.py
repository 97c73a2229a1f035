"""A first session with h5mill, checked against NumPy, in an empty folder.

usage: example.py [cupy | torch]...     the consumers of batches on the GPU; by default NumPy's
"""

import importlib
import sys
from pathlib import Path

import h5mill
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

frames = np.random.default_rng(1).integers(0, 1000, (600, 24, 32), dtype="u2")
dark = frames.min(axis=0) + np.float32(100)
expected = np.maximum(frames.astype("f4") - dark, 0)
for number, half in enumerate(np.split(frames, 2)):
    h5mill.save(f"run_{number}.h5", {"/entry/data/data": half}, compression="bitshuffle-lz4")

x = h5mill.open("run_*.h5", "/entry/data/data")
clean = np.maximum(x.astype("f4") - dark, 0)
total, peak = h5mill.compute(clean.sum(axis=0), x.max(axis=(1, 2)))
assert_array_equal(total, expected.sum(axis=0))
assert_array_equal(peak, frames.max(axis=(1, 2)))

clean.save("out.h5", "/clean", compression="zstd")
assert_array_equal(np.asarray(h5mill.open("out.h5", "/clean")), expected)

for name in sys.argv[1:] or ["numpy"]:
    consumer, seen = importlib.import_module(name), []
    device = "cpu" if name == "numpy" else "cuda"
    for rank in range(2):
        for batch in clean.batches(256, device=device, shuffle=7, part=(rank, 2)):
            assert (consumer.from_dlpack(batch) * 2).tolist() == (
                expected[batch.index] * 2
            ).tolist()
            seen.extend(batch.index)
    assert sorted(seen) == list(range(len(x)))

assert_array_equal(h5mill.eval("median(x, axis=0)", x=x), np.median(frames, axis=0))

Path("job.yaml").write_text(
    "params: {scan: a}\ninputs: {x: '${scan}:/clean'}\noutput: top.h5\ndatasets: {/top: max(x)}"
)
report = h5mill.run("job.yaml", params={"scan": "out.h5"})
assert report["ranks"][0]["backend"] == ("cuda" if sys.argv[1:] else "cpu")
assert h5mill.open("top.h5", "/top").compute() == expected.max()

# These load OpenBLAS, or cuFFT, cuBLAS and cuSOLVER.
assert_allclose(np.fft.fft(x[:, 0].astype("f8")).compute(), np.fft.fft(frames[:, 0]), atol=1e-8)
rows, lazy_rows = (a.reshape(len(a), -1).astype("f8") for a in (frames, x))
found = np.linalg.eigh(lazy_rows @ lazy_rows.T)[0].compute()
assert_allclose(found, np.linalg.eigvalsh(rows @ rows.T), rtol=1e-6)

print(Path("/proc/self/maps").read_text())
