"""A private Slurm of one node with four make-believe GPUs, which listens on loopback alone."""

import contextlib
import getpass
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import MPI_SETTINGS, TIMEOUT
from trial import wait_until

SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin:/usr/local/sbin"
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY"}
# Slurm names a task's GPUs in AMD's variable, so that a real CUDA device stays visible.
GPU_VARIABLE = "ROCR_VISIBLE_DEVICES"

CONFIG = """\
ClusterName=h5mill
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
TmpFS={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=512
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=32 RealMemory=65536 Gres=gpu:4
PartitionName=all Nodes={host} Default=YES State=UP
"""


class Unavailable(Exception):
    """Slurm cannot be started on this machine."""


def loopback_address(host):
    """Slurm binds to the address of the host's name. No name server is asked."""
    found = subprocess.run(["getent", "-s", "files", "ahostsv4", host], capture_output=True)
    if not found.stdout.startswith(b"127."):
        raise Unavailable(f"/etc/hosts gives {host} no loopback address")
    return found.stdout.split()[0].decode()


def free_ports(address):
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.daemons = folder, {}
        foreign = ("SLURM", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SINFO_", "PMI")
        self.env = {name: text for name, text in os.environ.items() if not name.startswith(foreign)}
        self.env |= MPI_SETTINGS | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            # No traffic between ranks takes a network interface.
            "SLURM_PMIX_DIRECT_CONN": "false",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            # Open MPI names its shared memory by the job's number, which another suite's Slurm on
            # this host gives out too.
            "OMPI_MCA_btl_vader_backing_directory": str(folder),
        }

    def start(self):
        for name in ("munged", "slurmctld", "slurmd", "sbatch", "getent"):
            if not shutil.which(name, path=SEARCH_PATH):
                raise Unavailable(f"{name} is not installed")
        self._configure()
        files = [f"--{role}-file={self.folder}/munge.{role}" for role in ("key", "pid", "seed")]
        munge_socket = self.folder / "munge.socket"
        self._spawn("munged", "--foreground", "--force", f"--socket={munge_socket}", *files)
        self._await(munge_socket.exists)
        self._spawn("slurmctld", "-D")
        self._spawn("slurmd", "-D")
        self._await(lambda: self.call("sinfo", "-h", "-o", "%T", check=False).strip() == "idle")

    def _configure(self):
        folder, host = self.folder, socket.gethostname().split(".")[0]
        address = loopback_address(socket.gethostname())
        facts = {"host": host, "address": address, "user": getpass.getuser(), "folder": folder}
        (folder / "slurm.conf").write_text(CONFIG.format(ports=free_ports(address), **facts))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3] Flags=amd_gpu_env\n")
        for number, device in enumerate(("null", "zero", "full", "urandom")):
            (folder / f"gpu{number}").symlink_to(f"/dev/{device}")
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))

    def _spawn(self, name, *arguments):
        with open(self.folder / f"{name}.log", "w") as log:
            command = [shutil.which(name, path=SEARCH_PATH), *arguments]
            self.daemons[name] = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _await(self, condition):
        def one_has_died():
            return any(daemon.poll() is not None for daemon in self.daemons.values())

        if not wait_until(lambda: one_has_died() or condition(), 30) or one_has_died():
            raise Unavailable(f"the daemons do not start:\n{self.logs()}")

    def logs(self):
        return "".join((self.folder / f"{name}.log").read_text()[-1500:] for name in self.daemons)

    def cancel_all(self):
        if jobs := self.call("squeue", "-h", "-o", "%F").split():
            self.call("scancel", *set(jobs), check=False)
            wait_until(lambda: not self.call("squeue", "-h"), 60)

    def stop(self):
        for daemon in reversed(self.daemons.values()):
            daemon.terminate()
            try:
                daemon.wait(20)
            except subprocess.TimeoutExpired:
                daemon.kill()
                daemon.wait()

    def call(self, *command, check=True, cwd=None, env=None):
        command, env = [str(word) for word in command], self.env | (env or {})
        done = subprocess.run(
            command, env=env, cwd=cwd, capture_output=True, text=True, timeout=TIMEOUT
        )
        assert not check or done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout

    def job(self, name):
        """What scontrol knows of a job, or of an array's task."""
        return dict(re.findall(r"(\w+)=(\S*)", self.call("scontrol", "show", "job", name)))


@contextlib.contextmanager
def running():
    # Not pytest's folder, whose name is too long for sockets.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
