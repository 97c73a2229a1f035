"""The tutorial runs in a Jupyter kernel, where a long call shows a bar and can be stopped."""

import os
import signal

import pytest
from built_package import ENVIRONMENT
from harness import ROOT, TIMEOUT

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

NOTEBOOK = ROOT / "docs/tutorial.ipynb"
ENDLESS = """
try:
    h5mill.sin(h5mill.arange(10**14)).max().compute(batch=10**6)
except KeyboardInterrupt:
    print("stopped")
"""


class Reader(nbclient.NotebookClient):
    """Presses the stop button when it sees the bar, which is a widget where there are such."""

    has_seen_bar = False

    def output(self, outs, msg, display_id, cell_index):
        if cell_index == len(self.nb.cells) - 1 and not self.has_seen_bar:
            self.has_seen_bar = "h5mill   0%" in str(msg["content"])
            if self.has_seen_bar:
                os.kill(self.km.provisioner.pid, signal.SIGINT)
        return super().output(outs, msg, display_id, cell_index)


def test_the_tutorial_runs_and_a_long_call_shows_a_bar(mill):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(ENDLESS))
    client = Reader(notebook, timeout=TIMEOUT)
    client.create_kernel_manager().kernel_spec_manager.kernel_dirs = []  # so, this interpreter
    own = {"IPYTHONDIR": str(mill.folder)}
    client.execute(cwd=mill.folder, env=os.environ | ENVIRONMENT | own)

    *tutorial, endless = [cell.get("outputs", []) for cell in notebook.cells]
    outputs = [output for cell in tutorial for output in cell]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert not [output for output in outputs if "Warning" in output.get("text", "")]
    assert client.has_seen_bar and "stopped\n" in [output.get("text") for output in endless]
