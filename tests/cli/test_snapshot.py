"""--snapshot. tests/python/test_python_snapshots.py looks at every snapshot of a run."""

import h5py
from compare import assert_same_bits
from harness import read_all
from so_far import SO_FAR, assert_first_frames, job_of
from trial import CHECKPOINT_ALWAYS, flip

EVERY_TILE = {"H5MILL_SNAPSHOT_SECONDS": "0"}


def test_the_file_of_three_ranks_across_a_resume(mill):
    call = ["run", job_of(mill, SO_FAR), "-o", "out.h5", "--batch", 2, "--snapshot", "live.h5"]
    live, output = mill.folder / "live.h5", mill.folder / "out.h5"
    with h5py.File(mill.folder / "in.h5") as file:
        place = file["x"].id.get_chunk_info(15).byte_offset
    flip(mill.folder / "in.h5", place)
    assert mill.launch(*call, ranks=3, env=EVERY_TILE | CHECKPOINT_ALWAYS).status == 1
    flip(mill.folder / "in.h5", place)
    with h5py.File(live) as old:  # and its reader is not disturbed
        resumed = mill.succeed(*call, "--resume")
        assert "resuming" in resumed.stderr and not resumed.warnings
        early = {name: values[()] for name, values in old.items()}
        assert 2 <= old.attrs["frames_done"] <= 14 and len(early) == len(SO_FAR)
        assert_first_frames(early, SO_FAR, old.attrs["frames_done"])
    with h5py.File(live) as new:
        assert (new.attrs["frames_done"], new.attrs["frames"]) == (24, 24)
    assert_same_bits(read_all(live), read_all(output))
    assert_first_frames(read_all(output), SO_FAR, 24)
    assert not [name for name in mill.files() if name.startswith(".")]
