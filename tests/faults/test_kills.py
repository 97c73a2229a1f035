"""SIGKILL at any moment leaves the output whole or absent, and a resume then gives NumPy's bits.

H5MILL_EXHAUSTIVE=1 deals over 200 kills, and otherwise H5MILL_SEED draws a few."""

import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

import harness
import pytest
from harness import QUICK
from trial import EXHAUSTIVE, SEED, Trial, at_pace, build_called, fault, logged_kinds, wait_until

FRAMES, IN_A_ROW = 30 if QUICK else 90, 5
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # on its own, and as mpirun reports it
SHALLOW = ("--buffers", 2, "--streams", 1)


def processes_of(launcher):
    """The living processes of the session that the harness has opened for a run."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            state, _, _, session = (
                Path(f"/proc/{name}/stat").read_text().rsplit(")")[-1].split()[:4]
            )
            # A dead main thread shows before the others have ended and the files are closed.
            is_gone = state == "Z" and len(os.listdir(f"/proc/{name}/task")) == 1
            if int(session) == launcher.pid and not is_gone:
                found.append(int(name))
    return sorted(found)


def kill(processes):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def bytes_read_by_resume(trial, *options, ranks=1):
    trial.resume(*options, "--report", "report.json", ranks=ranks)
    return json.loads((trial.mill.folder / "report.json").read_text())["bytes_read"]


class Killer:
    """Runs the stressed program, which makes a small job last, and kills it."""

    def __init__(self, mill, seed):
        self.trial, self.random = Trial(mill, FRAMES), random.Random(f"{SEED} {seed}")
        self.program = build_called("h5mill_stressed")
        # How long the work takes decides when to kill, and nothing else.
        launcher = self.start([], ranks=2)
        began = self.await_work(launcher, {})
        outcome = mill.finish(launcher)
        self.seconds = time.monotonic() - began
        assert outcome.status == 0, str(outcome)

    def start(self, options, ranks):
        env = {"H5MILL_STRESS_SEED": str(self.random.randrange(1000))}
        if ranks > 1 and self.random.random() < 0.5:  # one rank is slow, and loses tiles to others
            paces = self.random.sample([0.02, *[0.001] * (ranks - 1)], ranks)
            # With a checkpoint after each batch there would be no time to take any.
            env |= at_pace(*paces)["env"] | {"H5MILL_CHECKPOINT_SECONDS": "0.03"}
        return self.trial.start(*SHALLOW, *options, program=self.program, ranks=ranks, env=env)

    def folder_state(self):
        try:
            return {path: path.stat().st_mtime_ns for path in self.trial.folder.rglob("*")}
        except FileNotFoundError:
            return None

    def await_work(self, launcher, before):
        def has_begun():
            return self.folder_state() != before or launcher.poll() is not None

        assert wait_until(has_begun, pause=0.001)
        return time.monotonic()

    def kill_once(self, options, whom, share):
        """Kills within that share of the work's time. Returns whether it came before the end."""
        ranks = self.random.choice([2, 3] if whom == "one" else [1, 2, 3])
        before = self.folder_state()
        launcher = self.start(options, ranks)
        self.await_work(launcher, before)
        # Squared, because the first moments of a resume are the delicate ones.
        time.sleep(self.random.random() ** 2 * share * self.seconds)
        if whom == "all":
            kill(processes_of(launcher))
        elif others := [process for process in processes_of(launcher) if process != launcher.pid]:
            kill([self.random.choice(others)])
        outcome = self.trial.mill.finish(launcher)
        assert wait_until(lambda: not processes_of(launcher), pause=0.005), f"survivors: {outcome}"
        assert outcome.status in (0, *KILLED), str(outcome)
        self.trial.assert_whole_or_absent(outcome)
        return outcome.status != 0 and self.trial.is_untouched()


@pytest.mark.parametrize("whom", ["one", "all"])
@pytest.mark.parametrize("options", [[], ["--shards"], ["--no-sync"]], ids=str)
def test_five_kills_in_a_row(mill, whom, options):
    usual = [("all", []), ("one", []), ("one", ["--shards"]), ("all", ["--no-sync"])]
    if not EXHAUSTIVE and (whom, options) not in harness.thin(usual, 4):
        pytest.skip("left to H5MILL_EXHAUSTIVE=1")
    killer = Killer(mill, f"{whom} {options}")
    trial, kills, share, reads = killer.trial, 0, 0.5, []
    trial.reset()
    whole = bytes_read_by_resume(trial, *options)
    wanted = (10 if not options else 5) if EXHAUSTIVE else 1
    while wanted:
        trial.reset(older=killer.random.random() < 0.5)
        landed = 0
        while landed < IN_A_ROW and killer.kill_once([*options, "--resume"], whom, share):
            landed += 1
        reads.append(bytes_read_by_resume(trial, *options, ranks=killer.random.choice([1, 2, 4])))
        kills += landed
        wanted -= landed == IN_A_ROW
        share = 0.5 if landed == IN_A_ROW else share / 2
        assert share > 0.001, "the job ends before it can be killed"
    # All kills so far may have come before the first checkpoint. This one comes near the end.
    if min(reads) >= whole:
        trial.reset()
        last_read = calls_of(trial, *SHALLOW, *options, rank=1)["read"]
        trial.reset()
        kill_at(trial, *SHALLOW, *options, kind="read", rank=1, at=last_read)
        reads.append(bytes_read_by_resume(trial, *options))
    shortened = sum(read < whole for read in reads)
    print(
        f"{kills} kills of {whom} {options}; {shortened} of {len(reads)} resumes had less to read"
    )
    assert shortened, "every resume has started from the beginning"


def calls_of(trial, *options, rank=0):
    """How many calls of each kind a whole run makes on a rank."""
    log = trial.mill.folder / "calls.log"
    log.write_text("")
    how = {"program": build_called("h5mill_faulty"), "env": fault(rank=rank, log=log)}
    outcome = trial.launch(*options, ranks=2, **how)
    assert outcome.status == 0, str(outcome)
    return logged_kinds(log)


def kill_at(trial, *options, **call):
    how = {"program": build_called("h5mill_faulty"), "env": fault(effect="kill", **call)}
    outcome = trial.launch(*options, ranks=2, **how)
    assert outcome.status in KILLED, str(outcome)
    trial.assert_whole_or_absent(outcome)


@pytest.mark.parametrize("options", harness.thin([["--shards"], []]), ids=str)
def test_a_kill_while_the_index_is_written(mill, options):
    trial = Trial(mill, 6)
    whole = bytes_read_by_resume(trial, *options)
    trial.reset()
    calls = range(1, calls_of(trial, *options)["index"] + 1)
    assert len(calls) > 3
    if not EXHAUSTIVE:
        calls = [calls[-1], *random.Random(SEED).sample(calls[:-1], 0 if QUICK else 3)]
    for at in calls:
        trial.reset(older=at % 2)
        kill_at(trial, *options, kind="index", at=at)
        if trial.is_untouched():
            assert bytes_read_by_resume(trial, *options) < whole, f"work is lost at call {at}"
        else:
            trial.resume(*options)
    print(f"{len(calls)} kills in the index {options}")


def test_five_kills_in_a_row_while_the_index_is_written(mill):
    trial = Trial(mill, 6)
    calls = calls_of(trial)["index"]
    trial.reset(older=True)
    for at in random.Random(SEED).sample(range(1, calls // 2), 2 if QUICK else IN_A_ROW):
        kill_at(trial, "--resume", kind="index", at=at)
        assert trial.is_untouched()
    trial.resume()


DAMAGE = {
    "cut": lambda data, tail, rng: data[:-tail],
    "zeroed": lambda data, tail, rng: data[:-tail] + bytes(tail),
    "garbled": lambda data, tail, rng: data[:-tail] + rng.randbytes(tail),
    "extended": lambda data, tail, rng: data + rng.randbytes(tail),
}


@pytest.mark.parametrize("damage", harness.thin(DAMAGE, 4))
def test_a_torn_journal_tail(mill, damage):
    trial, rng = Trial(mill, 30), random.Random(f"{SEED} {damage}")
    reads = calls_of(trial, *SHALLOW, rank=1)["read"]
    for _ in range(10 if EXHAUSTIVE else 1):
        trial.reset()
        kill_at(trial, *SHALLOW, kind="read", rank=1, at=reads - rng.randrange(10))
        journals = [path for path in trial.folder.rglob("*journal*") if path.is_file()]
        assert journals, os.listdir(trial.folder)
        for path in journals:
            if data := path.read_bytes():
                tail = min(len(data), int(2 ** rng.uniform(0, 12)))
                path.write_bytes(DAMAGE[damage](data, tail, rng))
        trial.resume(ranks=rng.choice([1, 3]))
