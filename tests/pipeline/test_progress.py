import io
import re
import sys
from types import SimpleNamespace

import pytest
from made_tables import made_table

import surefit
from surefit._pipeline import progress as progress_module
from surefit._pipeline.progress import Status, open_progress

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

STATUS = Status(12.0, 30.0, 4, None, "error", 0.125, "<knn>")
TEXT = "18 s left, 4 tried; best so far error 12.5% in cross-validation (<knn> leads)"


def test_a_pipe_gets_plain_lines_that_follow_the_leader(capsys, monkeypatch):
    monkeypatch.setattr(progress_module._Lines, "show", lambda self, status: self.draw(status))
    surefit.fit(made_table(), "y", methods=["linear", "knn"], trials=2, progress=True)
    output = capsys.readouterr()
    assert output.out == "" and "\x1b" not in output.err
    leaders = dict(re.findall(r"^(\d) of 2 tried; .* \((\w+) leads\)$", output.err, re.MULTILINE))
    assert leaders["0"] == "baseline"
    assert {leaders["1"], leaders["2"]} <= {"linear", "knn"}


def test_a_script_is_silent_unless_asked(capsys):
    with open_progress(None) as display:
        display.show(STATUS)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_live_line(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("COLUMNS", "120")
    with open_progress(None) as display:
        display.show(STATUS)
    assert TEXT in terminal.getvalue()
    assert terminal.getvalue().endswith(f"\r{' ' * 119}\r")


def test_a_notebook_gets_one_output_that_is_cleared_at_the_end(monkeypatch):
    shown = []

    def display(bundle, **_):
        shown.append(bundle)
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    with open_progress(None) as notebook:
        notebook.show(STATUS)
    assert [bundle["text/plain"] for bundle in shown] == [TEXT, ""]
    assert "&lt;knn&gt;" in shown[0]["text/html"]
