"""Each quantile as a blend of rival ways to reach it from the median."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit._search.ensembling import blend_weights, pruned_blend
from surefit._search.moves import best_multiple
from surefit._search.scoring import Objective
from surefit._utils.arrays import Floats
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes


def quantile_weights(
    outcomes: Outcomes,
    outputs: Sequence[Floats],
    trained: Sequence[float],
    levels: Sequence[float],
    is_monotone: bool,
) -> Floats:
    """The weights of `Quantiles`.

    `outputs` are out of fold: of the median, of the models `trained` for those rising levels, and
    perhaps of the size of the median's error.
    """
    terms = np.column_stack([*outputs, np.ones(len(outcomes))]).astype(float)
    columns = []
    for level in levels:
        objective = Objective(get_metric("pinball").with_parameter(level), outcomes)
        rivals = [
            start + best_multiple(objective, terms @ start, terms @ direction) * direction
            for start, direction in _ways(terms, trained, level, is_monotone)
        ]
        outputs = [(terms @ rival)[:, np.newaxis] for rival in rivals]
        shares = pruned_blend(outputs, objective, blend_weights(outputs, objective))
        columns.append(shares @ np.array(rivals))
    return np.column_stack(columns)


def _ways(
    terms: Floats, trained: Sequence[float], level: float, is_monotone: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Where to start and which way to go, each as weights of the terms."""
    median, *others, one = np.eye(terms.shape[1])
    if level == 0.5:
        yield median, 0 * one
        return
    models, sizes = others[: len(trained)], others[len(trained) :]
    beside = [m for m, own in zip(models, trained, strict=True) if (own > 0.5) == (level > 0.5)]
    yield from ((start, one) for start in (median, *beside))
    if is_monotone:
        # A difference of two rising functions need not rise.
        return
    widths = [*sizes, *(model - median for model in beside)]
    widths += [median] if terms[:, 0].min() > 0 else []
    widths += [models[-1] - models[0]] if len(models) > 1 else []
    yield from ((median, width) for width in widths)
