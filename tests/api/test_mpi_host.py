"""The library inside a program that has started MPI itself; mpi_host.c is that program."""

import socket

import numpy as np
import pytest
from compare import assert_same
from harness import PROGRAM, read_all

HOST = PROGRAM.with_name("h5mill_mpi_host")
VALUES = np.arange(2**20)
ABORT_STATUS = 42

pytestmark = pytest.mark.skipif(not HOST.exists(), reason=f"needs {HOST.name}")


def test_two_halves_of_the_ranks_run_a_job_each(mill):
    outcome = mill.launch("halves", ranks=4, program=HOST)
    assert (outcome.status, outcome.stderr) == (0, "")
    sums = [f"rank {rank}: {(1 + rank % 2) * VALUES.sum()} 0" for rank in range(4)]
    assert sorted(outcome.stdout.splitlines()) == sums
    for k in (1, 2):
        assert_same(read_all(mill.folder / f"out{k}.h5")["y"], k * VALUES)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [("unequal", "rank 1 and rank 0 lend different arrays"), ("single", "MPI_THREAD_FUNNELED")],
)
def test_every_rank_gets_the_refusal(mill, scenario, words):
    lines = mill.launch(scenario, ranks=2, program=HOST).stdout.splitlines()
    assert len(lines) == 2
    assert all("status 2" in line and words in line for line in lines)
    assert not list(mill.folder.glob("*.h5"))


@pytest.mark.parametrize("call", ["MPI_Iallreduce:1", "MPI_Iallreduce:20", "MPI_Isend:1"])
def test_a_failure_of_mpi_returns_to_the_program(mill, call):
    """MPI_Isend fails while the ring runs, and its writers wait for space in the file."""
    outcome = mill.launch(call, ranks=2, program=HOST)
    assert outcome.status == ABORT_STATUS
    assert f"rank 1: status 1: {call.split(':')[0]} failed on rank 1" in outcome.stdout
    assert not (mill.folder / "out1.h5").exists()


def test_a_frozen_rank_is_named_to_the_program(mill):
    outcome = mill.launch("frozen", ranks=3, program=HOST)
    assert outcome.status == ABORT_STATUS
    assert f"status 1: rank 1 on {socket.gethostname()} is frozen" in outcome.stdout
