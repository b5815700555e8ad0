"""Selecting for several quantiles: a search for the median, and one for each of a few others."""

import dataclasses
import time
from collections.abc import Sequence

import numpy as np

from surefit._models.predictors import SideBySide
from surefit._models.quantiles import Quantiles
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel, error_size, make_plan, select_model
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._search.moves import ErrorSize
from surefit._search.quantile_blend import quantile_weights
from surefit._splits import Fold
from surefit._utils.errors import collected_warnings
from surefit.stats._conformal import OPEN
from surefit.stats._metrics import get_metric

# More searches than this would starve each other. The levels between them are blends.
MOST_SEARCHED = 4
# Of the time. The median has most, since every other quantile leans on it.
MEDIAN_SHARE, SIZE_SHARE = 0.5, 0.05


def select_quantiles(
    problem: Problem,
    training_data: TrainingData,
    session: Session,
    test_rows: int,
    siblings: Sequence[Fold],
) -> SelectedModel:
    """The median's model, with its `quantiles`."""
    plan = make_plan(problem, training_data, session, test_rows, siblings)
    levels, seconds = problem.framing.quantiles, max(plan.left(), 0.0)
    searched = _searched(levels)

    def search(level: float, share: float) -> tuple[TrainingData, SelectedModel]:
        own, data = _for_level(problem, training_data, level, share * seconds, 1 + len(searched))
        # A checkpoint holds the trials of one loss.
        journal = session.journal if level == 0.5 else None
        turn = dataclasses.replace(session, started=time.monotonic(), journal=journal)
        return data, select_model(own, data, turn, test_rows, siblings)

    _, median = search(0.5, MEDIAN_SHARE if searched else 1)
    size = None
    if searched:
        size = error_size(
            problem, training_data, session, median.scored, median.outputs, SIZE_SHARE * seconds
        )
    others = {}
    for level in searched:
        if not session.interrupted:
            # Where such a search comes to nothing, the blend does without it.
            with collected_warnings():
                others[level] = search(level, (1 - MEDIAN_SHARE - SIZE_SHARE) / len(searched))
    members: list[SelectedModel | ErrorSize] = [selected for _, selected in others.values()]
    members += [size] if size else []
    weights = quantile_weights(
        median.board.objective.outcomes,
        [median.outputs, *(each.outputs for each in members)],
        list(others),
        levels,
        bool(problem.monotone),
    )
    # What each search kept back of its time is left for all of them to share.
    parts = tuple((data, dataclasses.replace(own, plan=plan)) for data, own in others.values())
    clip = median.selection.clip
    quantiles = Quantiles(
        levels,
        SideBySide(tuple(each.predictor for each in members)),
        weights,
        *((clip.least, clip.most) if clip else OPEN),
    )
    return dataclasses.replace(median, plan=plan, quantiles=quantiles, parts=parts)


def _searched(levels: Sequence[float]) -> list[float]:
    others = [level for level in levels if level != 0.5]
    places = np.linspace(0, len(others) - 1, min(len(others), MOST_SEARCHED)).round()
    return [others[int(place)] for place in places]


def _for_level(
    problem: Problem, training_data: TrainingData, level: float, seconds: float, searches: int
) -> tuple[Problem, TrainingData]:
    metric, config = get_metric("pinball").with_parameter(level), problem.config
    latency = config.search.latency and config.search.latency / searches
    search = dataclasses.replace(config.search, budget=max(seconds, 0.01), latency=latency)
    shape = dataclasses.replace(training_data.dataset.shape, loss=metric.training_loss)
    dataset = dataclasses.replace(training_data.dataset, shape=shape)
    return (
        dataclasses.replace(
            problem, metric=metric, config=dataclasses.replace(config, search=search)
        ),
        dataclasses.replace(training_data, dataset=dataset),
    )
