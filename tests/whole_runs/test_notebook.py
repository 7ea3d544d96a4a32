"""The example notebook, in a real kernel."""

import base64
import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import heldout
from projects import Project
from workflows import draws

ROOT = Path(__file__).parents[2]
NOTEBOOK = Path("examples/notebook/stackloss.ipynb")
CELLS = [c.source for c in nbformat.read(ROOT / NOTEBOOK, 4).cells if c.cell_type == "code"]
PATIENCE = 900  # seconds, since the programs may have to be compiled


class Notebook:
    def __init__(self, folder):
        for name in ("stan", "data"):
            shutil.copytree(ROOT / name, folder / name)
        self.project = Project(folder / NOTEBOOK.parent / "heldout-project")
        self.manager, self.client = start_new_kernel(cwd=folder / NOTEBOOK.parent)

    def run(self, code):
        """What the cell shows, by the kind of message."""
        shown = {}

        def keep(message):
            shown.setdefault(message["msg_type"], []).append(message["content"])

        self.client.execute_interactive(code, output_hook=keep, timeout=PATIENCE)
        assert "error" not in shown, "\n".join(shown["error"][0]["traceback"])
        return shown

    def start_refits(self):
        self.client.execute(CELLS[0], stop_on_error=False)
        deadline = time.monotonic() + PATIENCE
        while len(list(self.project.results.glob("draws/refits-*/[0-9]*"))) < 3:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def processes(self):
        """Those at work in the project."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * Path(process.cwd()).is_relative_to(self.project.folder)
        return found


@pytest.fixture
def notebook(tmp_path):
    notebook = Notebook(tmp_path)
    yield notebook
    notebook.client.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


def test_it_is_interrupted_goes_on_and_shows_the_verdict_and_a_figure(notebook):
    assert sum(bool(line) for cell in CELLS for line in cell.splitlines()) < 10
    notebook.start_refits()
    assert notebook.processes()
    notebook.manager.interrupt_kernel()
    assert (
        notebook.client.get_shell_msg(timeout=PATIENCE)["content"]["ename"] == "KeyboardInterrupt"
    )
    assert notebook.processes() == []
    assert not (notebook.project.results / "criteria.csv").exists()
    finished = {path: path.read_bytes() for path in draws(notebook.project)}

    compared, plotted = map(notebook.run, CELLS)
    # Refinement may append to a fold's draws, but none is begun again.
    assert all(
        path.read_bytes()[: len(old) // 2] == old[: len(old) // 2] for path, old in finished.items()
    )
    bar = "".join(content["text"] for content in compared["stream"])
    assert "100%" in bar and "heldout progress" not in bar
    results = heldout.load(notebook.project.results)
    page = compared["execute_result"][0]["data"]["text/html"]
    assert results.headline in page and "<table>" in page and "<img" in page
    assert f"{results['student_t'].total:.1f}".lstrip("-")[:3] in page
    assert all(record["derived"] for record in results.run["models"].values())
    image = base64.b64decode(plotted["execute_result"][0]["data"]["image/png"])
    assert image.startswith(b"\x89PNG") and "display_data" not in plotted


@pytest.mark.slow
def test_a_kernel_that_is_killed_leaves_no_process(notebook):
    notebook.start_refits()
    at_work = notebook.processes()
    os.kill(notebook.manager.provisioner.pid, signal.SIGKILL)
    while notebook.processes():
        time.sleep(0.1)
    assert at_work and not (notebook.project.results / "criteria.csv").exists()
