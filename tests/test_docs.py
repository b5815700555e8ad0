"""The examples in the README and the manual run, page by page and in order."""

import re
import shlex
import warnings
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_diabetes

import surefit
from surefit import SurefitWarning
from surefit.cli.main import main
from surefit.cli.training import write_tumours

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# `monitor` reports what it found in its exit status.
FINDINGS_OF_MONITOR = (3, 4)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, code) for skip, kind, code in blocks if not skip and kind in ("python", "sh")]


def run_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["surefit"]:
            result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
            allowed = (0, *FINDINGS_OF_MONITOR) if words[1] == "monitor" else (0,)
            assert result.exit_code in allowed, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    write_tumours(tmp_path / "tumours.csv")
    data = load_diabetes(scaled=False)
    diabetes = pl.DataFrame(data.data, schema=data.feature_names)
    diabetes.with_columns(progression=data.target).write_csv("diabetes.csv")
    names = {"__name__": "__main__"}
    with warnings.catch_warnings(action="ignore", category=SurefitWarning):
        for kind, code in examples(page):
            if kind == "python":
                exec(compile(code, str(page), "exec"), names)
            else:
                run_commands(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_navigation_lists_every_page():
    listed = re.findall(r": (\S+\.md)$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert sorted(DOCS / name for name in listed) == sorted(DOCS.rglob("*.md"))


def test_the_reference_has_every_public_name():
    reference = "".join(page.read_text("utf-8") for page in DOCS.glob("reference/*.md"))
    assert set(surefit.__all__) <= set(re.findall(r"^::: surefit\.(\w+)$", reference, re.MULTILINE))
