"""What clusters, projections and anomaly scores share: reading, saving, printing, commands."""

import io
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import MARKUP, Page, skip_drawing

import surefit
from surefit._models.distances import NeighbourSearch
from surefit._record.model_file import write_model
from surefit.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

ROWS = 120
KINDS = {
    "cluster": (["--k", "2", "--method", "hierarchical"], "predict", ["cluster"]),
    "reduce": (["--method", "kernel_pca"], "transform", ["dimension_1", "dimension_2"]),
    "anomalies": ([], "score", ["score"]),
}
APPLY = """
import pathlib, sys, surefit
folder = pathlib.Path(sys.argv[1])
for kind, member in [("cluster", "predict"), ("reduce", "transform"), ("anomalies", "p_value")]:
    getattr(surefit.load(folder / kind), member)(folder / "t.parquet")
print(*sys.modules)
"""


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def table():
    rng, is_second = np.random.default_rng(0), np.arange(ROWS) % 3 == 0
    return pl.DataFrame(
        {
            "id": [f"person-{row:04}" for row in range(ROWS)],
            MARKUP: rng.normal(100 + 50 * is_second, 5),
            "day": [
                date(2020 + 3 * int(s), 1, 1) + timedelta(rng.uniform(0, 90)) for s in is_second
            ],
            "town": ["Qxzville"] * 4 + [("Leeds", "York")[int(s)] for s in is_second[4:]],
            "gappy": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS)),
            "tags": [["a", "b"] if second else ["c"] for second in is_second],
            "vector": rng.normal(is_second[:, None], 0.1, (ROWS, 2)),
        }
    )


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unsupervised")
    table.write_parquet(folder / "t.parquet")
    for kind, (flags, *_) in KINDS.items():
        result = run(kind, folder / "t.parquet", *flags, "--json", "-o", folder / kind)
        (folder / f"{kind}.json").write_text(result.stdout, encoding="utf-8")
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_result_is_shown_applied_and_reported(kind, table, folder, monkeypatch):
    skip_drawing(monkeypatch)
    (_, member, names), loaded = KINDS[kind], surefit.load(folder / kind)
    printed = json.loads((folder / f"{kind}.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert printed == json.loads(run("show", folder / kind, "--json").stdout) == loaded.to_dict()
    assert run("show", folder / kind).stdout.strip() == str(loaded)
    assert MARKUP not in loaded._repr_html_()

    text = run("predict", folder / kind, folder / "t.parquet", "--keep", "id").stdout
    written, apply = pl.read_csv(io.StringIO(text)), getattr(loaded, member)
    assert written["id"].equals(table["id"])
    assert written[names].to_numpy().ravel() == pytest.approx(apply(table).ravel())
    assert apply(table.row(7, named=True)) == pytest.approx(apply(table)[7:8])
    assert len(apply(table[:0])) == 0

    run("report", folder / kind, "-o", folder / "r.html")
    page = Page(folder / "r.html")
    assert MARKUP in page.text and MARKUP not in (folder / "r.html").read_text("utf-8")
    held = pickle.dumps(loaded) + (folder / "r.html").read_bytes()
    assert b"Qxzville" not in held and b"person-" not in held


def test_clusters_are_described_in_the_words_of_the_table(folder):
    second = surefit.load(folder / "cluster").clusters.row(1, named=True)
    assert second["share"] == pytest.approx(1 / 3)
    for words in (
        f"high {MARKUP} (mean 1",
        "late day (mean 2023-02",
        'town is "York" (95% against',
    ):
        assert words in second["description"]


def test_what_belongs_to_one_row_stays_out_of_a_file(table, tmp_path):
    found = surefit.cluster(table, 2, method="hierarchical")
    found.save(tmp_path / "c")
    for copy in (surefit.load(tmp_path / "c"), pickle.loads(pickle.dumps(found))):
        assert copy.predict(table).tolist() == found.labels.tolist()
        with pytest.raises(surefit.SurefitError, match="Call predict"):
            _ = copy.labels
    placed = found._run.transform.apply(found._own_rows)
    assert NeighbourSearch(placed).nearest(found._run.rule.centres, 1)[1].min() > 0.02


def test_loading_and_applying_import_no_training_code(folder):
    command = [sys.executable, "-c", APPLY, folder]
    modules = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert "surefit._models.unsupervised.predictors" in modules
    assert not [m for m in modules if "solvers" in m or "_pipeline" in m or m == "sklearn"]


def test_a_file_whose_parts_do_not_fit_is_refused(folder, tmp_path):
    sound = surefit.load(folder / "cluster")._run
    rule = replace(sound.rule, centres=sound.rule.centres[:, :2])
    write_model(replace(sound, rule=rule), tmp_path / "c")
    with pytest.raises(surefit.SurefitError, match="damaged"):
        surefit.load(tmp_path / "c")


@pytest.mark.parametrize("words", [["evaluate"], ["monitor"], ["predict", "--proba"]])
def test_commands_that_need_a_target_say_so(words, folder):
    result = run(*words, folder / "cluster", folder / "t.parquet")
    assert result.exit_code == 2 and "without a target" in result.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: surefit.cluster(t[:19]), "Give 20 or more"),
        (lambda t: surefit.cluster(t, 13), "Give 12 or fewer"),
        (lambda t: surefit.cluster(t, method="kmean"), 'Did you mean "kmeans"'),
        (lambda t: surefit.cluster({"a": [0, 1] * 30}, 3), "Give a smaller k"),
        (lambda t: surefit.anomalies({"a": [1] * 30}), "that varies"),
        (lambda t: surefit.reduce(t.select(MARKUP)), "give 1 feature"),
        (lambda t: surefit.reduce(t, 4, "tsne"), "Give 3 or fewer"),
        (lambda t: surefit.reduce(t, method="lda"), "needs a `target`"),
        (lambda t: surefit.reduce({"a": [0, 1] * 20, "y": ["u", "v"] * 20}, target="y"), "Use pca"),
        (lambda t: surefit.reduce(t, target=MARKUP), "must have classes"),
    ],
)
def test_bad_input_gets_a_remedy(table, call, message):
    with pytest.raises(surefit.SurefitError, match=message):
        call(table)
