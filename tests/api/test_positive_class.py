"""Everything signed follows the positive class, and costs imply one."""

import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import logit, ndtri

import surefit
from surefit._explain.contributions import contributions
from surefit._report.sections.coefficients import coefficients
from surefit._schema.columns import Rows
from surefit.cli import describing

COSTS = {"bad": 5, "good": 1}


def loans(rows=600):
    rng = np.random.default_rng(0)
    debt = rng.normal(size=rows)
    is_bad = 1.5 * debt + rng.logistic(size=rows) > 1
    return pl.DataFrame({"debt": debt, "y": np.where(is_bad, "bad", "good")})


def fit(method="linear", **options):
    return surefit.fit(loans(), "y", methods=[method], trials=1, jobs=1, **options)


@pytest.mark.parametrize(
    ("method", "positive", "scale", "link"),
    [
        ("linear", "bad", "log-odds", logit),
        ("linear", "good", "log-odds", logit),
        ("probit", "bad", "probit", ndtri),
        ("cloglog", "good", "complementary log-log", lambda p: np.log(-np.log(1 - p))),
        ("cloglog", "bad", "complementary log-log", lambda p: np.log(-np.log(1 - p))),
    ],
)
def test_coefficients_give_the_positive_classs_probability(method, positive, scale, link, tmp_path):
    model = fit(method, positive=positive)
    assert model.coefficients["class"].to_list() == [positive] * 2
    intercept, slope = model.coefficients["coefficient"]
    chances = model.predict_proba({"debt": [0.0, 1.0]})[:, model.classes.index(positive)]
    assert link(chances) == pytest.approx([intercept, intercept + slope])
    model.save(tmp_path / "model.surefit")
    shown = CliRunner().invoke(describing.show_command, [str(tmp_path / "model.surefit")]).output
    assert f'the {scale} of "{positive}"' in shown
    assert f"{slope: .5g}" in shown


def test_the_report_gives_the_positive_classs_coefficients():
    _, text, table = coefficients(fit(positive="bad")._run)
    assert 'log-odds of "bad"' in text.text
    assert float(table.rows[1][1]) == pytest.approx(1.5, abs=0.4)


@pytest.mark.parametrize(
    ("options", "positive"),
    [
        ({"costs": COSTS}, "bad"),
        ({"costs": {"bad": 1, "good": 5}}, "good"),
        ({"costs": {"bad": 2, "good": 2}}, "good"),
        ({"costs": COSTS, "positive": "good"}, "good"),
        # Missing a bad loan costs 1 more than catching it; missing a good one, 4 more.
        ({"costs": {"bad": {"bad": 4, "good": 5}, "good": {"bad": 1, "good": -3}}}, "good"),
    ],
)
def test_sensitivity_is_about_the_class_that_is_dearer_to_miss(options, positive):
    model = fit(**options)
    tested = loans()[model.test_rows]
    predicted = np.asarray(model.predict(tested))
    caught = np.mean(predicted[tested["y"].to_numpy() == positive] == positive)
    assert model.risks["sensitivity"].estimate == pytest.approx(caught)
    certified = surefit.certify(tested["y"], predicted, "sensitivity", **options)
    assert certified.estimate == pytest.approx(caught)


def test_monotone_and_threshold_follow_the_implied_class_and_say_so():
    options = {"costs": COSTS, "monotone": {"debt": 1}, "threshold": 0.3}
    with pytest.warns(surefit.SurefitWarning, match='monotone and threshold is that of "bad"'):
        implied = fit(**options)
    named = fit(**options, positive="bad")
    assert implied.coefficients["coefficient"][1] > 1
    assert list(implied.predict(loans())) == list(named.predict(loans()))


def test_costs_do_not_change_whose_probability_a_lone_column_is():
    table = loans()
    both = fit().predict_proba(table)
    expected = surefit.certify(table["y"], both, "cost", costs=COSTS).estimate
    assert surefit.certify(table["y"], both[:, 1], "cost", costs=COSTS).estimate == expected
    named = surefit.certify(table["y"], both[:, 0], "cost", costs=COSTS, positive="bad")
    assert named.estimate == expected
    with pytest.warns(surefit.SurefitWarning, match="ranks the classes backwards"):
        surefit.certify(table["y"], both[:, 0], "cost", costs=COSTS)


def test_the_lopsided_link_takes_the_positive_class_as_its_event():
    options = {"methods": {"cloglog": {"penalty": 0}}, "trials": 1, "jobs": 1}
    options["monotone"] = {"debt": 1}
    first = surefit.fit(loans(), "y", positive="bad", **options)
    second = surefit.fit(loans().with_columns(y=pl.col("y") == "bad"), "y", **options)
    assert list(first.coefficients["coefficient"]) == pytest.approx(
        list(second.coefficients["coefficient"])
    )


def test_a_trees_linear_leaves_give_the_positive_classs_log_odds():
    def rule(positive):
        methods = {"tree": {"leaves": "linear", "penalty": 0.5}}
        return surefit.fit(
            loans(), "y", methods=methods, positive=positive, trials=1, jobs=1
        ).rules()

    assert re.search(r'log-odds of "bad" = -\S+ \+ \S+ × debt', rule("bad"))
    assert re.search(r'log-odds of "good" = [^-]\S+ - \S+ × debt', rule("good"))


def test_contributions_under_the_lopsided_link_are_the_coefficients():
    model = fit("cloglog", positive="bad")
    found = contributions(model._run, Rows(np.array([[0.0], [1.0]])), Rows(np.zeros((3, 1))))
    assert found.scales[0] == 'complementary log-log of the probability of "bad"'
    assert found.shares[1, 0] - found.shares[0, 0] == pytest.approx(
        model.coefficients["coefficient"][1]
    )
