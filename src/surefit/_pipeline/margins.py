"""A lone linear or kernel model on its training rows: its Rademacher bound and support vectors."""

import math
from collections.abc import Callable

import numpy as np

from surefit._execution.trial import Dataset
from surefit._features.numbers import Impute
from surefit._features.transform import Transform
from surefit._models.kernel.predictors import KernelBasis, KernelExpansion
from surefit._models.linear.predictors import Linear, inverse_link
from surefit._models.predictors import Pipeline, unchained
from surefit._pipeline.measure import codes_by_target, has_plain_rows
from surefit._pipeline.select import SelectedModel
from surefit._record.inside import MarginBound, SupportRows
from surefit._storage.codec import encode
from surefit._utils.arrays import Bools, Floats, Ints
from surefit.stats._bounds.margins import code_length, margin_bound

# Names the method, its kernel and its way of scaling among all that a search can try.
SETTING_BITS = 16
# Kernel values: about a second's work.
MOST_ENTRIES = 5e7


def support_rows(dataset: Dataset, selected: SelectedModel, positions: Ints) -> SupportRows | None:
    """For one exact SVM. `positions` are those of the training rows in the input."""
    first = unchained(selected.predictor)[0]
    if not (isinstance(first, Pipeline) and isinstance(first.core, KernelExpansion)):
        return None
    dual = first.core.dual
    if dual is None or dual.fitted != len(dataset.y):
        return None
    rows = dual.positions
    return SupportRows(positions[rows], dataset.rows.values[rows], dataset.y[rows])


def rademacher_bound(dataset: Dataset, selected: SelectedModel, level: float) -> MarginBound | None:
    """For two classes of independent, unweighted rows. docs/bounds.md gives the argument."""
    (first, links), decision = unchained(selected.predictor), selected.decision
    if not isinstance(first, Pipeline) or decision is None or not has_plain_rows(dataset):
        return None
    core, transform = first.core, first.transform
    if not isinstance(core, Linear | KernelExpansion) or transform.steps:
        return None
    is_plain = all(column.kind in ("number", "category") for column in dataset.columns)
    if not is_plain or codes_by_target(dataset, transform):
        return None

    def decides(scores: Floats) -> Bools:
        column = scores[:, np.newaxis]
        outputs = (
            inverse_link(column, core.link) if isinstance(core, Linear) else core.finish(column)
        )
        for link in links:
            outputs = link.predict(outputs)
        return np.asarray(decision.decide(outputs) == 1)

    if (cut := _boundary(decides)) is None:
        return None
    if isinstance(core, KernelExpansion) and len(dataset.y) * core.basis.size > MOST_ENTRIES:
        return None
    x = transform.apply(dataset.rows)
    space = _linear(core, transform, x) if isinstance(core, Linear) else _kernel(core, transform, x)
    if space is None:
        return None
    norm, offset, trace, learnt = space
    # The offset is the weight of one more feature, which is always 1.
    length = math.hypot(norm, offset - cut) or 1.0
    margins = (2 * dataset.y - 1) * (core.scores(x)[:, 0] - cut) / length
    # A bit for each feature says whether it is there: a flag for gaps may not be.
    bits = SETTING_BITS + len(transform.features) + sum(map(code_length, learnt))
    bound, margin = margin_bound(margins, trace + len(x), 1 - level, bits)
    return MarginBound(float(np.mean(margins <= 0)), margin, len(x), bound)


def _boundary(decides: Callable[[Floats], Bools]) -> float | None:
    """The score from which the second class is predicted, after calibration and the threshold."""
    scores = np.sinh(np.linspace(-15, 15, 3001))
    for _ in range(4):
        decided = decides(scores)
        (changes,) = np.nonzero(decided[1:] != decided[:-1])
        if len(changes) != 1 or decided[0]:
            return None
        scores = np.linspace(scores[changes[0]], scores[changes[0] + 1], 101)
    return float(scores[50])


# A function's norm and offset, the kernel's trace, and the numbers that the rows put in the kernel.
_Space = tuple[float, float, float, list[Floats]]


def _linear(core: Linear, transform: Transform, x: Floats) -> _Space:
    """The same function of features whose scales and centres are round, and so cheap to name."""
    if not all(feature.linear for feature in transform.features):
        norm, trace = np.linalg.norm(core.weights), np.square(x).sum()
        return float(norm), float(core.intercept[0]), float(trace), _numbers_in(transform.shaping)
    center, scale = np.array([(f.center, f.scale) for f in transform.features]).T
    round_scale = 2 ** np.rint(np.log2(scale))
    steps = np.rint(center / round_scale)
    shift, factor = center / round_scale - steps, scale / round_scale
    weights = core.weights[:, 0] / factor
    fills = [step.fill for step in transform.shaping if isinstance(step, Impute)]
    norm, offset = np.linalg.norm(weights), core.intercept[0] - shift @ weights
    trace = np.square(x * factor + shift).sum()
    return float(norm), float(offset), float(trace), [round_scale, steps, *fills]


def _kernel(core: KernelExpansion, transform: Transform, x: Floats) -> _Space | None:
    if (norms := core.norms()) is None:
        return None
    assert isinstance(core.basis, KernelBasis)
    space = core.basis.space
    stretch = space.stretch if np.ptp(space.stretch) else space.stretch.ravel()[:1]
    trace = float(space.kernel.diagonal(space.place(x)).sum())
    learnt = [stretch, *_numbers_in(transform.shaping)]
    return float(norms[0]), float(core.intercept[0]), trace, learnt


def _numbers_in(part: object) -> list[Floats]:
    return [blob for blob in encode(part)[1] if isinstance(blob, np.ndarray)]
