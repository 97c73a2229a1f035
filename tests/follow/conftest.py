"""A test that fails must not leave a run behind that waits for frames."""

import contextlib
import os
import signal

import harness
import pytest


class TidyMill(harness.Mill):
    def __init__(self, folder):
        super().__init__(folder)
        self.started = []

    def start(self, *arguments, **how):
        self.started.append(super().start(*arguments, **how))
        return self.started[-1]

    def kill(self, process):
        """The launcher and its ranks, which are in its session."""
        for entry in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(entry)) == process.pid:
                    os.kill(int(entry), signal.SIGKILL)
        self.finish(process)


@pytest.fixture
def mill(tmp_path):
    mill = TidyMill(tmp_path)
    yield mill
    for process in mill.started:
        if process.poll() is None:
            mill.kill(process)
