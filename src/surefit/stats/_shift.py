"""Row weights that make labelled rows stand for a population whose inputs have shifted.

A classifier learns to tell the two samples apart, and its odds are the ratio of their densities.

References: Shimodaira (2000); Ionides (2008) for the cap on the largest weights.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._intervals import effective_count

_FOLDS = 5
_LEAST_ROWS = 20
_MOST_TRAINING_ROWS = 50_000


def shift_weights(rows: ArrayLike, shifted: ArrayLike, *, seed: int = 0) -> Floats:
    """Weights for `rows` that make them resemble the unlabelled `shifted` rows.

    Assumes that only the inputs have shifted, not how the target depends on them, and that every
    kind of shifted row also occurs in `rows`. For tables with categories, dates or text, use
    `surefit.shift_weights`.

    Parameters
    ----------
    rows, shifted : arrays of shape (rows, features)
        Numbers, with NaN where one is missing. Leave the target out.
    seed : int

    Returns
    -------
    A positive weight for each of `rows`, with mean 1. All are 1 where no shift is found.

    Examples
    --------
    >>> import numpy as np
    >>> from surefit.stats import shift_weights
    >>> rng = np.random.default_rng(0)
    >>> rows, shifted = rng.normal(0, 1, (500, 1)), rng.normal(0.5, 1, (500, 1))
    >>> weighted_mean = np.average(rows[:, 0], weights=shift_weights(rows, shifted))
    >>> bool(abs(weighted_mean - shifted.mean()) < 0.1)
    True
    """
    source, target = _matrix("rows", rows), _matrix("shifted", shifted)
    if source.shape[1] != target.shape[1]:
        raise SurefitError(
            f"rows has {source.shape[1]} columns but shifted has {target.shape[1]}. Give both the "
            "same columns, in the same order."
        )
    is_shifted = np.repeat([0, 1], [len(source), len(target)])
    log_ratios = _log_density_ratios(np.vstack([source, target]), is_shifted, seed)
    ratios = np.exp(np.clip(log_ratios, -30, 30))
    weights = ratios[: len(source)] / ratios[: len(source)].mean()
    weights = np.minimum(weights, math.sqrt(len(source)))
    # A row denser in the shifted population by more than the number of rows has no like among them.
    _warn_of_poor_overlap(weights, float(np.mean(ratios[len(source) :] > len(source) / 5)))
    normalised: Floats = weights / weights.mean()
    return normalised


def _matrix(name: str, values: ArrayLike) -> Floats:
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise SurefitError(
            f"{name} must hold only numbers. For other tables, use surefit.shift_weights."
        ) from None
    if matrix.ndim not in (1, 2) or len(matrix) < _LEAST_ROWS or not matrix.size:
        raise SurefitError(f"{name} has shape {matrix.shape}. Give at least {_LEAST_ROWS} rows.")
    return np.where(np.isfinite(matrix), matrix, np.nan).reshape(len(matrix), -1)


def _log_density_ratios(x: Floats, is_shifted: Ints, seed: int) -> Floats:
    """From the simplest classifier that no later one clearly beats, each row scored out of fold."""
    prior_odds = math.log(is_shifted.mean() / (1 - is_shifted.mean()))
    best = np.full(len(x), prior_odds)
    signs = 2 * is_shifted - 1
    x = x[:, ~np.isnan(x).all(axis=0)]
    kept = None
    for classifier in _classifiers(x.shape[1], seed) if x.size else ():
        scores = _out_of_fold(classifier, x, is_shifted, seed)
        gains = np.logaddexp(0, -signs * best) - np.logaddexp(0, -signs * scores)
        # A penalty leaves part of a shift uncorrected, so a lighter one need only be no worse.
        is_new_kind = type(classifier) is not type(kept)
        if gains.mean() > is_new_kind * gains.std() / math.sqrt(len(gains)):
            best, kept = scores, classifier
    return np.asarray(best - prior_odds)


def _classifiers(features: int, seed: int) -> list[Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    linear = [
        make_pipeline(
            SimpleImputer(add_indicator=True, keep_empty_features=True),
            StandardScaler(),
            # The same as setting the penalty, whose name changes in scikit-learn 1.10.
            FunctionTransformer(partial(np.multiply, math.sqrt(inverse_penalty))),
            LogisticRegression(max_iter=1000),
        )
        for inverse_penalty in (0.1 / features, 1.0)
    ]
    trees = HistGradientBoostingClassifier(max_depth=3, early_stopping=True, random_state=seed)
    return [*linear, trees]


def _out_of_fold(classifier: Any, x: Floats, is_shifted: Ints, seed: int) -> Floats:
    from sklearn.model_selection import StratifiedKFold, train_test_split
    from threadpoolctl import threadpool_limits

    scores = np.empty(len(x))
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
    for train, held_out in folds.split(x, is_shifted):
        if len(train) > _MOST_TRAINING_ROWS and np.bincount(is_shifted).min() > len(x) / 100:
            train, _ = train_test_split(
                train, train_size=_MOST_TRAINING_ROWS, stratify=is_shifted[train], random_state=seed
            )
        # On a busy machine, threads that wait for each other make small trees many times slower.
        with threadpool_limits(1):
            classifier.fit(x[train], is_shifted[train])
            scores[held_out] = classifier.decision_function(x[held_out])
    return scores


def _warn_of_poor_overlap(weights: Floats, unmatched: float) -> None:
    effective = effective_count(weights)
    if unmatched > 0.05:
        warn(
            f"About {unmatched:.0%} of the shifted rows are unlike any labelled row, so no weights "
            "can stand for them. Leave out columns that merely tell the tables apart, such as "
            "dates, or label some of those rows."
        )
    elif effective < len(weights) / 10:
        warn(
            f"The weights are so uneven that the {len(weights):,} rows count as about "
            f"{effective:,.0f}. Expect wide intervals, or label some of the shifted rows."
        )
