"""Packs samples of a release's saved state: make.py PROGRAM PREFIX.

Run it once for each new version of the journal, and never replace an older version's samples.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import h5py
import numpy as np

JOB = """\
inputs: {x: "in.h5:/x", first: "in.h5:/first", late: "in.h5:/late"}
output: out.h5
datasets:
  /early: first + 1
  /packed: {expr: -first, compression: zstd, chunks: [2, 6]}
  /second: x - max(x, axis=0) + late
"""


def flip(path, name, row):
    with h5py.File(path) as file:
        place = file[name].id.get_chunk_info_by_coord((row, 0)).byte_offset
    contents = bytearray(path.read_bytes())
    contents[place] ^= 0x55
    path.write_bytes(contents)
    os.utime(path, (10**9, 10**9))


def make(program, target, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.yaml").write_text(JOB)
        with h5py.File(folder / "in.h5", "w") as file:
            for key, factor in {"x": 1, "first": 5, "late": 3}.items():
                values = np.arange(48).reshape(8, 6) * factor
                file.create_dataset(key, data=values, chunks=(1, 6), fletcher32=True)
        flip(folder / "in.h5", "late", 5)
        call = [program, "run", "job.yaml", "--backend", "cpu", "--batch", "2", *options]
        subprocess.run(call, cwd=folder, env={"H5MILL_CHECKPOINT_SECONDS": "0"}, check=False)
        assert (folder / ".out.h5.journal").exists()
        flip(folder / "in.h5", "late", 5)
        flip(folder / "in.h5", "first", 0)
        with tarfile.open(target, "w:gz") as archive:
            for path in sorted(folder.iterdir()):
                member = tarfile.TarInfo(path.name)
                member.size = path.stat().st_size
                with open(path, "rb") as file:
                    archive.addfile(member, file)


if __name__ == "__main__":
    program = Path(sys.argv[1]).resolve()
    make(program, f"{sys.argv[2]}_plain.tar.gz", [])
    make(program, f"{sys.argv[2]}_shards.tar.gz", ["--shards", "--no-sync"])
