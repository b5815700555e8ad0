import io
import json
import pickle
import signal

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import surefit
from surefit import SurefitError, SurefitWarning
from surefit._pipeline import protocol, split
from surefit.cli import describing, scoring, serving, training

pytestmark = pytest.mark.filterwarnings("ignore:.*rows were left out because the target")
QUICK = {"methods": ["linear"], "trials": 1, "jobs": 1, "folds": 2}
TARGETS = ["amount", "late"]


def make_table(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    amount, late = 3 * x + rng.normal(size=rows), z + rng.normal(size=rows) > 0
    columns = {"x": x, "z": z, "kind": rng.choice(["p", "q", "r"], rows)}
    columns["amount"] = [None if i % 5 == 0 else value for i, value in enumerate(amount)]
    columns["late"] = [None if i % 7 == 0 else ["no", "yes"][int(v)] for i, v in enumerate(late)]
    return pl.DataFrame(columns)


TABLE, FRESH = make_table(), make_table(1)


@pytest.fixture(scope="module")
def model():
    with pytest.warns(SurefitWarning, match="left out"):
        return surefit.fit(TABLE, TARGETS, metric={"late": "auc"}, positive={"late": "no"}, **QUICK)


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    model.save(folder / "m.surefit")
    FRESH.write_csv(folder / "fresh.csv")
    return str(folder / "m.surefit"), str(folder / "fresh.csv")


def run(command, *arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


def test_one_split_serves_all_and_no_target_is_an_input(model):
    for name in TARGETS:
        has_it = np.flatnonzero(TABLE[name].is_not_null())
        assert model[name].test_rows.tolist() == np.intersect1d(model.test_rows, has_it).tolist()
        trained = model[name].out_of_fold()["position"].to_list()
        assert trained == np.setdiff1d(has_it, model.test_rows).tolist()
        assert list(model[name].columns) == ["x", "z", "kind"]
    assert {name: risk.metric for name, risk in model.risk.items()} == {
        "amount": "rmse",
        "late": "auc",
    }
    assert model["late"].to_dict()["positive"] == "no"


def test_without_gaps_each_model_is_that_of_a_fit_by_itself(monkeypatch):
    whole, calls, infer = TABLE.drop_nulls(), [], split.infer_columns
    monkeypatch.setattr(split, "infer_columns", lambda *given: calls.append(1) or infer(*given))
    both = surefit.fit(whole, TARGETS, **QUICK)
    assert len(calls) == 1
    alone = surefit.fit(whole, "amount", ignore=["late"], **QUICK)
    assert both["amount"].risk == alone.risk
    assert both.predict(FRESH)["amount"].to_list() == alone.predict(FRESH).tolist()


def test_the_test_rows_are_sealed(model):
    is_tested = pl.int_range(pl.len()).is_in(model.test_rows.tolist())
    changed = TABLE.with_columns(
        pl.when(is_tested)
        .then(pl.col("x", "z", "amount") + 1)
        .otherwise(pl.col("x", "z", "amount"))
    )
    again = surefit.fit(changed, TARGETS, metric={"late": "auc"}, positive={"late": "no"}, **QUICK)
    assert again.predict(FRESH).equals(model.predict(FRESH))


def test_time_that_one_target_leaves_goes_to_the_next(monkeypatch):
    clock, shares = [0.0], []

    def fit(target, started, budget):
        shares.append(budget)
        clock[0] += 10
        return None, None

    monkeypatch.setattr(protocol, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(protocol, "_prepare", lambda *_: [1, 2, 3])
    monkeypatch.setattr(protocol, "_fit", fit)
    config = surefit._pipeline.config.parse_config({"budget": 90, "jobs": 1})
    protocol.run_protocol(None, dict.fromkeys("abc", config), 0.0)
    assert shares == [30, 40, 70]


def test_an_interrupt_ends_the_later_searches_too(monkeypatch, request):
    # Tests that run as a background job inherit a SIGINT that is ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    fit = protocol._fit

    def fit_and_interrupt(*given):
        result = fit(*given)
        monkeypatch.setattr(protocol, "_fit", fit)
        signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(protocol, "_fit", fit_and_interrupt)
    with pytest.warns(SurefitWarning, match="only the baseline|did not finish|left out"):
        model = surefit.fit(TABLE, TARGETS, **QUICK)
    assert [model[name].to_dict()["ended"] for name in model] == ["trials", "interrupted"]


def test_serving_needs_one_target(files):
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    with pytest.raises(SurefitError, match="Pick one with -t"):
        run(serving.serve_command, files[0])


def test_it_survives_a_file_and_a_pickle(model, files):
    predicted = model.predict(FRESH)
    assert predicted.schema == {"amount": pl.Float64, "late": pl.String}
    assert predicted["late"].to_list() == model["late"].predict(FRESH).tolist()
    for copy in (surefit.load(files[0]), pickle.loads(pickle.dumps(model))):
        assert copy.predict(FRESH).equals(predicted)
        assert repr(copy) == repr(model)


def test_of_its_own_table_only_the_test_rows_are_scored(model):
    with pytest.warns(SurefitWarning, match="test rows were scored|left out"):
        risks = model.evaluate(TABLE)
    for name, risk in model.risk.items():
        assert risks[name][risk.metric].estimate == pytest.approx(risk.estimate)


def test_refit_keeps_each_target_its_options(model):
    again = model.refit(FRESH, jobs=1, folds=2, metric={"amount": "mae"})
    assert [risk.metric for risk in again.risk.values()] == ["mae", "auc"]
    assert again.columns == model.columns


def test_a_checkpoint_resumes_every_target(tmp_path):
    first, second = (surefit.fit(TABLE, TARGETS, checkpoint=tmp_path, **QUICK) for _ in range(2))
    assert first.predict(FRESH).equals(second.predict(FRESH))
    assert all("looked at 2 times" in risk.claim for risk in second.risk.values())


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        (TARGETS, {"metric": "auc"}, r'For the target "amount".*write \{target: value\}'),
        (TARGETS, {"metric": {"late": "auc", "amout": "mae"}}, '"amout" is not one of'),
        (["late", "LATE"], {}, "named twice"),
        (TARGETS, {"weight": "amount"}, "both the target and weight"),
        (["late", "early"], {"order_by": "x"}, 'target "early": Only 0 of the .* test rows'),
    ],
)
def test_refusals(targets, options, message):
    table = TABLE.with_columns(early=pl.when(pl.col("x") < 0).then("z"))
    with pytest.raises(SurefitError, match=message):
        surefit.fit(table, targets, **options, **QUICK)


def test_what_is_for_one_target_says_how_to_pick_it(model, files):
    with pytest.raises(AttributeError, match=r'model\["amount"\].predict_proba'):
        model.predict_proba(FRESH)
    with pytest.raises(SurefitError, match='Pick one with -t, as in -t "amount"'):
        run(describing.explain_command, files[0])
    assert "z" in run(describing.explain_command, files[0], "-t", "late")
    with pytest.raises(SurefitError, match="can be read only once"):
        model.evaluate("-")


def test_the_commands(model, files, tmp_path):
    saved, fresh = files
    text = run(scoring.predict_command, saved, fresh, "--proba", "--interval", "0.8")
    predicted = pl.read_csv(io.StringIO(text))
    assert predicted.columns == [
        *("amount", "amount_low", "amount_high", "late", "late_proba_no", "late_proba_yes")
    ]
    np.testing.assert_allclose(predicted["late_proba_no"], model["late"].predict_proba(FRESH)[:, 0])
    assert run(scoring.predict_command, saved, fresh, "-t", "late").startswith("prediction\n")
    assert list(json.loads(run(scoring.evaluate_command, saved, fresh, "--json"))) == TARGETS
    assert run(describing.show_command, saved).startswith(repr(model))

    flags = ["--methods", "linear", "--trials", "1", "--jobs", "1", "--metric", '{"late": "f1"}']
    outputs = ["-o", str(tmp_path / "m"), "--report", str(tmp_path / "r.html"), "--json"]
    shown = run(training.fit_command, fresh, "-t", "amount", "-t", "late", *flags, *outputs)
    assert json.loads(shown)["targets"]["late"]["risk"]["metric"] == "f1"
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(f"<h2>{name}</h2>" in page for name in ("All targets", *TARGETS))


def test_an_option_that_every_target_shares_is_named_when_it_does_not_suit_one():
    table = {"years": [1.0, 2.0] * 20, "x": range(40), "n": [0, 1, 2, 5] * 10, "c": list("ab") * 20}
    with pytest.raises(surefit.SurefitError, match=r'target "c".*exposure is for every target'):
        surefit.fit(table, ["n", "c"], exposure="years")
