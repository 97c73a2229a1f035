"""The package as a guest in a process: threads, signals, forks, ranks and what it leaves behind."""

import os
import pty
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from built_package import h5mill, run_script
from harness import Stored

X = np.arange(40 * 50, dtype="f4").reshape(40, 50)
START = "import h5mill, numpy as np, os\nx = h5mill.open('in.h5', 'x')\n"
ENDLESS = "h5mill.sin(h5mill.arange(10**14)).max()"


@pytest.fixture
def x(mill):
    mill.save("in.h5", {"x": Stored(X, chunks=(4, 50), compression="gzip")})
    return h5mill.open(mill.folder / "in.h5", "x")


def test_two_threads_compute_at_once(x):
    def work(gain):
        return [(x * gain).sum(axis=0).compute() for _ in range(20)]

    with ThreadPoolExecutor(2) as pool:
        for gain, results in zip([2, 3], pool.map(work, [2, 3]), strict=True):
            np.testing.assert_array_equal(results, [(X * gain).sum(axis=0)] * 20)


def test_ctrl_c_stops_a_run_beside_which_python_goes_on(mill, x):
    script = f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()  # it needs the GIL
try:
    {ENDLESS}.compute(batch=10**6)
except KeyboardInterrupt:
    print(x[1, 1].item())
"""
    assert run_script(mill, START + script) == "51.0\n"


def test_a_terminal_gets_a_progress_bar(mill, x):
    script = f"""
import signal, sys, threading
class Watcher:
    def __getattr__(self, name):
        return getattr(sys.__stderr__, name)
    def write(self, text):
        if "GB/s" in text:
            raise SystemExit(print(text, threading.active_count()))
sys.stderr = Watcher()
{ENDLESS}.compute(batch=10**6)
"""
    terminal, stderr = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = run_script(
        mill, START + script, capture_output=False, stdout=subprocess.PIPE, stderr=stderr
    )
    os.close(terminal)
    os.close(stderr)
    assert "h5mill   0%" in shown and shown.endswith(" 1\n")


def test_a_fork_computes_but_cannot_take_over_batches(mill, x):
    script = """
import threading, warnings
warnings.simplefilter("ignore")
x.sum().compute()
batches, busy = x.batches(4), True
def keep_busy():
    while busy:
        h5mill.open('in.h5', 'x')
threading.Thread(target=keep_busy).start()
for _ in range(10):
    if os.fork() == 0:
        try:
            next(batches)
        except h5mill.Error as error:
            del batches
            print(x.max().item(), "forked" in str(error), flush=True)
        os._exit(0)
    os.wait()
busy = False
print(len(list(batches)))
"""
    assert run_script(mill, START + script) == "1999.0 True\n" * 10 + "10\n"


def test_ten_thousand_calls_leave_nothing_behind(mill, x, monkeypatch):
    """A round has over 20. Most of them only describe, which takes a tenth of a run's time."""
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")  # which counts as in use
    script = """
import ctypes, gc, sys
class Heap(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = Heap

def rounds(count):
    for _ in range(count):
        for _ in range(3):
            y = (x[::2] + np.ones(50)) * 2
            h5mill.open("in.h5", "x").T
        y.sum(axis=0).compute(threads=2)
        next(h5mill.sqrt(y).batches(4, shuffle=1, threads=2))
        try:
            h5mill.open("absent.h5", "x")
        except h5mill.Error:
            pass
    gc.collect()
    heap = mallinfo()
    entries = [len(os.listdir(f"/proc/self/{it}")) for it in ["fd", "task"]]
    return heap.field7 + heap.field4, sys.getallocatedblocks(), *entries
before = rounds(50)
print(*np.subtract(rounds(500), before))
"""
    heap, objects, descriptors, threads = map(int, run_script(mill, START + script).split())
    assert (descriptors, threads) == (0, 0)
    # The least leak in each of the rounds would be 16,000 bytes, or 500 objects.
    assert heap < 12_000 and objects < 400


def test_kernels_outnumber_their_cache_and_outlive_a_reset_of_the_gpu(mill, x, gpu):
    script = """
import ctypes
print(all((x[0] * gain).compute()[1] == gain for gain in [*range(140), 0, 139]))
assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
print((x[0] * 139).compute()[1])
"""
    assert run_script(mill, START + script) == "True\n139.0\n"


def test_ranks_share_a_run(mill, x):
    pytest.importorskip("mpi4py")
    script = """
from mpi4py import MPI
total = x.sum(axis=0).compute(comm=MPI.COMM_WORLD, batch=4)
report = (x * 2).save("out.h5", comm=MPI.COMM_WORLD, batch=4)
for option in {"snapshot": print}, {"follow": 1}:
    try:
        x.sum(axis=0).compute(comm=MPI.COMM_WORLD, **({} if MPI.COMM_WORLD.rank else option))
        raise SystemExit(f"{option} on one rank is accepted")
    except h5mill.UsageError as error:
        assert "only some ranks" in str(error)
totals = MPI.COMM_WORLD.gather(float(total[1]))
if MPI.COMM_WORLD.rank == 0:
    print(totals, len(report["ranks"]), h5mill.open("out.h5", "data").max().item())
"""
    shown = run_script(mill, START + script, ["mpirun", "--oversubscribe", "-n", "2"])
    assert shown == f"{[float(X[:, 1].sum())] * 2} 2 3998.0\n"
