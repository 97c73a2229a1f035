"""Measures large accumulators against the ranks: python tests/bench/large_state.py [JOB]...

Each job runs without checkpoints, and with one after every batch; a checkpoint's figures are the
difference, divided by their number. Times are the least of three runs. Open MPI's monitoring counts
the bytes. Files go to TMPDIR. H5MILL chooses the program, and H5MILL_TEST_BACKEND the back end."""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import numpy as np
from harness import Mill, Stored
from operations import METERED, bytes_sent, count_messages, usage
from samples import BITSHUFFLE_LZ4

MIB = 1 << 20
FRAMES = 32
# The side of a frame, and the expression.
JOBS = {
    "mean": (2048, "mean(float32(x), axis=0)"),
    "std": (1024, "std(float32(x), axis=0)"),
    "labels": (1024, "label_sum(float32(x), int32(x) * 16 + int32(x[:, ::-1]) % 16, 1048576)"),
    "centred": (1024, "max(float32(x) - mean(float32(x), axis=0), axis=(1, 2))"),
}


def run_once(mill, job, ranks, seconds):
    """CPU seconds of all ranks, a rank's most bytes sent and resident, and rank 0's setup spans."""
    options = ("--batch", 1, "--threads", 1, "--no-sync", "--trace", "trace.json")
    env = {"H5MILL_CHECKPOINT_SECONDS": seconds} | count_messages(mill)
    outcome = mill.run(job, *options, ranks=ranks, prefix=METERED, env=env)
    outcome.output.unlink()
    events = json.loads((mill.folder / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["pid"] == 0 and event["ph"] == "X"]
    used = usage(outcome)
    return used[:, 0].sum(), max(bytes_sent(mill), default=0), used[:, 1].max(), spans


def measure(mill, job, ranks, seconds):
    return min((run_once(mill, job, ranks, seconds) for _ in range(3)), key=lambda run: run[0])


def main(names):
    print("| Job | Ranks | CPU, all ranks | Sent, a rank | Peak, a rank | Last pass ", end="")
    print("| A checkpoint: CPU | sent |\n" + "| --- " * 8 + "|")
    for name in names or JOBS:
        side, text = JOBS[name]
        with tempfile.TemporaryDirectory() as folder:
            mill = Mill(Path(folder))
            x = np.random.default_rng(1).integers(0, 65536, (FRAMES, side, side), "uint16")
            inputs = mill.save("in.h5", {"x": Stored(x, chunks=(1, side, side), **BITSHUFFLE_LZ4)})
            job = {"inputs": inputs, "datasets": {"y": text}}
            for ranks in (1, 2, 4, 8, 16):
                cpu, sent, peak, spans = measure(mill, job, ranks, "1e6")
                last_pass = [span["dur"] for span in spans if span["name"] == "pass"][-1] / 1e6
                all_cpu, all_sent, _, spans = measure(mill, job, ranks, "0")
                first_end = next(s["ts"] + s["dur"] for s in spans if s["name"] == "pass")
                # One more, after the pass, saves the finished accumulator.
                saves = 1 + sum(s["name"] == "checkpoint" and s["ts"] < first_end for s in spans)
                print(
                    f"| {name} | {ranks} | {cpu:.2f} s | {sent / MIB:.0f} MiB "
                    f"| {peak / MIB:.0f} MiB | {last_pass:.2f} s | {(all_cpu - cpu) / saves:.2f} s "
                    f"| {(all_sent - sent) / max(saves - 1, 1) / MIB:.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
