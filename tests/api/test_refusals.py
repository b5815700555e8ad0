"""Bad input gets an error that names the cause and the remedy."""

import polars as pl
import pytest
from made_tables import made_table

import surefit

TABLE = made_table().with_columns(
    minus=-pl.col("a").abs(), same=pl.lit("x"), gappy=pl.col("b"), third=pl.int_range(pl.len()) % 3
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "colur"}, 'Did you mean "colour"'),
        ({"target": "same"}, "only one value"),
        ({"buget": 3}, 'no option "buget". Did you mean "budget"'),
        ({"budget": 0}, "positive number of seconds"),
        ({"budget": "5 fortnights"}, "90s, 5m or 2h"),
        ({"trials": 2.5}, "whole number"),
        ({"metric": "logloss"}, 'Did you mean "log_loss"'),
        ({"metric": "cost"}, "needs costs"),
        ({"metric": "rmse", "task": "classification"}, "is for regression"),
        ({"target": "a", "metric": "poisson"}, "negative values"),
        ({"level": 95}, "between 0 and 1"),
        ({"folds": 1}, 'whole number from 2, "loo", the name of a column'),
        ({"test": 0.999}, "rows to learn from"),
        ({"methods": ["lightgmb"]}, 'Did you mean "lightgbm"'),
        ({"methods": {"knn": {"weigths": "uniform"}}}, 'Did you mean "weights"'),
        ({"methods": {"knn": {"k": 0}}}, "whole number, 1 or more"),
        ({"methods": ["loess"]}, '"loess" is for regression'),
        ({"methods": ["mlp"], "monotone": {"a": 1}}, "cannot be held monotone"),
        ({"methods": ["knn"], "exclude": ["knn"]}, "both methods and exclude"),
        ({"methods": ["knn"], "choose": "aic"}, "no count of parameters"),
        ({"monotone": {"colour": 1}}, "is a category column"),
        ({"choose": "cp"}, "is for a regression"),
        ({"protocol": "bbc", "choose": "ensemble"}, "picking the best"),
        ({"protocol": "bbc", "strategy": "bayes"}, "no score has steered"),
        ({"costs": {"yes": 5}}, 'predict "yes" when the truth is "no"'),
        ({"costs": {"yse": 5, "no": 1}}, "yse"),
        ({"costs": "{yes: 5}"}, "not valid JSON"),
        ({"priors": {"yes": 0.5, "no": 0.7}}, "add up to 1.2"),
        ({"positive": "maybe"}, "maybe"),
        ({"target": "third", "threshold": 0.3}, "is for two classes"),
        ({"threshold": {"recall": 0.9}}, "sensitivity"),
        ({"weight": "minus"}, "missing or negative"),
        ({"weight": "colour"}, "must hold numbers"),
        ({"group": "gappy"}, 'group column "gappy" is missing'),
        ({"group": "same"}, "many different values"),
        ({"group": "y"}, "both the target and group"),
        ({"order_by": "colour"}, "dates or numbers"),
        ({"order_by": "a", "gap": "7d"}, "cannot have a unit"),
        ({"order_by": "a", "folds": "loo"}, "train on the future"),
        ({"gap": 3}, "needs order_by"),
        ({"ignore": ["nois"]}, 'Did you mean "noise"'),
    ],
)
def test_options(options, message):
    with pytest.raises(surefit.SurefitError, match=message):
        surefit.fit(TABLE, **{"target": "y", "trials": 1, **options})


def test_too_few_rows():
    with pytest.raises(surefit.SurefitError, match=r"too few rows.*at least 10"):
        surefit.fit(TABLE[:9], "y")


def test_a_model_refuses_what_it_cannot_do():
    model = surefit.fit(made_table(), "y", methods=["linear"], trials=1)
    with pytest.raises(surefit.SurefitError, match="colour"):
        model.predict(made_table().drop("colour"))
    with pytest.raises(surefit.SurefitError, match="Use predict_set"):
        model.predict_interval(made_table())
    with pytest.raises(surefit.SurefitError, match='"y"'):
        model.evaluate(made_table().drop("y"))
