"""The Python blocks of the manual and the README run."""

import re

import numpy as np
import pages
import pytest
import xarray
from built_package import run_script
from harness import ROOT

BLOCKS = {
    f"{page.name}:{line}": text
    for page in [ROOT / "README.md", ROOT / "docs/python.md"]
    for line, language, text in pages.code_blocks(page)
    if language == "python"
}


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_runs(mill, block, request):
    for module in re.findall(r"^import (\w+)", BLOCKS[block], re.MULTILINE):
        pytest.importorskip(module)
    if 'device="cuda"' in BLOCKS[block]:
        request.getfixturevalue("gpu")
    frames = np.random.default_rng(0).poisson(3, (20, 8, 9)).astype("u2")
    for run in range(2):
        mill.save(f"run_{run}.h5", {"entry/data/data": frames})
    np.save(mill.folder / "dark.npy", np.ones((8, 9), "f4"))
    xarray.Dataset({"sst": (("time", "lat", "lon"), frames)}).to_netcdf(mill.folder / "sst.nc")
    run_script(mill, BLOCKS[block])
