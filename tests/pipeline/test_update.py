import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import surefit
from surefit import SurefitError
from surefit._models.linear.predictors import inverse_link
from surefit._models.linear.updating import losses_and_slopes
from surefit._models.predictors import Blend, Chain, Pipeline
from surefit.cli.main import main
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._running import RunningTotal

QUICK = {"trials": 1, "jobs": 1, "folds": 2, "group": False, "order_by": False}
NUMBERS = ["a", "b", "c"]


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)) @ [[1, 0.6, 0], [0, 0.8, 0.3], [0, 0, 1]]
    kind = rng.integers(0, 4, rows)
    score = x @ [1.5, -1, 0.5] + np.array([0, 2, -1, 1])[kind]
    return pl.DataFrame(x, schema=NUMBERS).with_columns(
        kind=pl.Series(np.array(list("pqrs"))[kind]),
        amount=score + rng.normal(size=rows),
        flag=score + rng.logistic(size=rows) > 0,
        grade=pl.Series(np.array(list("xyz"))[np.digitize(score + rng.normal(size=rows), [0, 1])]),
    )


def fitted(target, methods, table=None, **options):
    table = (OLD if table is None else table).select(*NUMBERS, "kind", target)
    return surefit.fit(table, target, methods=methods, **(QUICK | options))


def loss(model):
    return model.evaluate(FRESH)[model.risk.metric].estimate


OLD, NEW, FRESH = draw(200, 0), draw(1200, 1), draw(2000, 2)
TRAINED = {"test": draw(60, 3)}


@pytest.fixture(scope="module")
def linear():
    return fitted("flag", ["linear"])


def test_least_squares_comes_near_a_fit_to_all_rows_at_once():
    model = first = fitted("amount", ["linear"], **TRAINED)
    for batch in NEW.iter_slices(300):
        model = model.update(batch)

    def design(table):
        return table.select(*NUMBERS, "kind").to_dummies("kind").to_numpy().astype(float)

    every = pl.concat([OLD, NEW])
    best = design(FRESH) @ np.linalg.lstsq(design(every), every["amount"].to_numpy())[0]
    assert np.std(model.predict(FRESH) - best) < 0.15 * np.std(first.predict(FRESH) - best)
    low, high = model.predict_interval(FRESH).T
    truth = FRESH["amount"].to_numpy()
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.03)


def test_naive_bayes_equals_a_fit_to_all_rows_at_once():
    methods = {"naive_bayes": {"added_variance": 0.0}}
    table = OLD.select(*NUMBERS, "grade")
    model = surefit.fit(table, "grade", methods=methods, choose="best", **QUICK, **TRAINED)
    core = next(model.update(NEW)._run.predictor.cores())
    every = pl.concat([OLD, NEW])
    reference = GaussianNB().fit(every[NUMBERS].to_numpy(), every["grade"].to_numpy())
    x = FRESH[NUMBERS].to_numpy()
    np.testing.assert_allclose(core.predict(x), reference.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "target", "settings"),
    [
        ("perceptron", "flag", {}),
        ("naive_bayes", "flag", {}),
        ("mlp", "amount", {"epochs": 10, "width": 16}),
        ("lightgbm", "amount", {"rounds": 20}),
        ("lightgbm", "flag", {"rounds": 20}),
        ("xgboost", "grade", {"rounds": 20}),
        ("catboost", "grade", {"rounds": 20}),
    ],
)
def test_a_loaded_model_learns_and_does_not_forget(method, target, settings, tmp_path):
    if method in ("xgboost", "catboost"):
        pytest.importorskip(method)
    fitted(target, {method: settings}, test=0.4).save(path := tmp_path / "m.surefit")
    model = surefit.load(path)
    model.update(NEW).save(path)
    updated = surefit.load(path)
    assert loss(updated) < loss(model)
    odd = NEW[:6].with_columns(pl.lit(NEW[target].max()).alias(target))
    assert loss(updated.update(odd)) < 1.01 * loss(updated)


def test_the_risk_is_the_running_figure(linear, tmp_path):
    model, chances = linear, []
    for batch in (NEW[:7], NEW[7:300], NEW[300:500]):
        chances.append(model.predict_proba(batch))
        model = model.update(batch)
    chances, truth = np.vstack(chances), NEW["flag"][:500].to_numpy()
    assert model.risk.estimate == pytest.approx(log_loss(truth, chances))
    assert model.risks["error"].estimate == pytest.approx(np.mean(chances.argmax(axis=1) != truth))
    assert model.risk.rows == 500
    assert set(model.risks) == {"log_loss", "error", "brier"}
    assert "running figure" in model.risk.claim
    assert "500 more rows, in 3 batches" in repr(model)
    assert not model.monitor(FRESH[:500]).to_dict()["alarm"]
    model.report(tmp_path / "m.html")
    assert "scored before it was learnt" in (tmp_path / "m.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["error", "rmse", "auc"])
def test_the_running_interval_covers_the_mean_of_changing_risks(name):
    from scipy.stats import norm

    rng, metric, held = np.random.default_rng(0), get_metric(name), 0
    noises = np.linspace(2, 1, 5)
    truth = {
        "error": norm.cdf(-1 / noises).mean(),
        "rmse": np.sqrt(np.mean(noises**2)),
        "auc": norm.cdf(np.sqrt(2) / noises).mean(),
    }[name]
    for _ in range(60):
        total = RunningTotal()
        for noise in noises:
            y = rng.integers(0, 2, 30)
            score = 2 * y - 1 + noise * rng.normal(size=(1, 30))
            outcomes = Outcomes(y, inverse_link(score.T, "probabilities"))
            outcomes = Outcomes(2.0 * y - 1, score.T) if name == "rmse" else outcomes
            total = total.add(metric, outcomes)
        risk = total.risk(metric, metric.limits(outcomes), 0.9, "")
        held += risk.low <= truth <= risk.high
        assert risk.high - risk.low < 0.6 * truth
    assert held >= 50


@pytest.mark.parametrize(
    "link", ["identity", "exp", "probabilities", "probit", "cloglog", "loglog"]
)
def test_slopes_are_those_of_the_losses(link):
    scores = np.linspace(-2, 2, 5)[:, np.newaxis]
    targets = inverse_link(scores[::-1] + 0.3, link)
    above, below = (losses_and_slopes(scores + step, targets, link)[0] for step in (1e-6, -1e-6))
    slopes = losses_and_slopes(scores, targets, link)[1][:, 0]
    np.testing.assert_allclose(slopes, (above - below) / 2e-6, atol=1e-6)


def test_priors_and_a_transformed_target_keep_their_scale():
    model = fitted("flag", ["linear"], priors={True: 0.1}, resample="under")
    moved = model.update(NEW).predict_proba(FRESH) - model.predict_proba(FRESH)
    assert abs(moved[:, 1].mean()) < 0.05
    old, new, fresh = (t.with_columns(pl.col("amount").exp()) for t in (OLD, NEW, FRESH))
    model = fitted("amount", ["linear"], old, metric="rmsle")
    after, before = (m.evaluate(fresh)["rmsle"].estimate for m in (model.update(new), model))
    assert after < before


def test_members_that_cannot_learn_are_named_and_stay():
    def pipelines(predictor):
        if isinstance(predictor, Blend):
            return [found for member in predictor.members for found in pipelines(member)]
        return pipelines(predictor.first) if isinstance(predictor, Chain) else [predictor]

    bent = OLD.with_columns(pl.col("amount") + 3 * (pl.col("a") > 0) * (pl.col("c") > 0))
    model = fitted("amount", {"linear": {}, "tree": {}}, bent, trials=2, choose="ensemble")
    updated = model.update(NEW)
    assert updated.to_dict()["updates"]["unchanged"] == ["tree"]
    pairs = zip(*(pipelines(each._run.predictor) for each in (model, updated)), strict=True)
    stayed = {
        type(old.core).__name__: old is new for old, new in pairs if isinstance(old, Pipeline)
    }
    assert stayed == {"Linear": False, "Tree": True}


def test_rows_that_would_mislead_or_leak_are_refused(linear):
    once = linear.update(NEW[:400])
    for model, rows, words in (
        (linear, NEW[:4], "give them away"),
        (linear.update(NEW[:6]), NEW[:6], "learnt this batch already"),
        (once, NEW[:450], "was trained on about"),
        (linear, NEW.drop("flag"), "flag"),
    ):
        with pytest.raises(SurefitError, match=words):
            model.update(rows)


@pytest.mark.parametrize(
    ("methods", "options", "words"),
    [
        (["tree"], {}, '"tree" cannot learn more'),
        (["linear"], {"monotone": {"a": 1}}, "fitted with monotone"),
        (["linear"], {"metric": "pinball", "quantile": 0.9}, 'the metric "pinball"'),
    ],
)
def test_models_that_cannot_be_updated_are_refused_by_name(methods, options, words):
    with pytest.raises(SurefitError, match=words):
        fitted("amount", methods, **options).update(NEW)


def test_the_command(linear, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linear.save("m.surefit")
    NEW.write_csv("new.csv", separator=";")
    result = CliRunner().invoke(main, ["update", "m.surefit", "new.csv", "--json"])
    assert json.loads(result.stdout)["updates"]["rows"] == len(NEW)
    expected = linear.update(NEW).predict_proba(FRESH)
    np.testing.assert_allclose(surefit.load("m-updated.surefit").predict_proba(FRESH), expected)
