"""From a fold's rows to what a method trains on, and from its outputs back to the problem's."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefit._execution.resampling import oversample, undersample
from surefit._execution.trial import Dataset
from surefit._features.base import FeatureSource, Recipe
from surefit._features.fitting import fit_features
from surefit._features.memo import Memo
from surefit._features.text import BagOfWords, TextForm
from surefit._features.topics import Topics
from surefit._features.transform import Transform
from surefit._models.base import FoldData
from surefit._models.predictors import Floor, Predictor, Reweigh, Untransform
from surefit._schema.columns import Rows
from surefit._splits import Structure
from surefit._utils.arrays import Floats, Ints, Matrix, Values
from surefit._utils.privacy import rounded_outwards

FEWEST_SAMPLED_ROWS = 50


@dataclass(frozen=True)
class FoldSetup:
    transform: Transform
    training: FoldData
    # Applied in order to the method's outputs.
    links: tuple[Predictor, ...]
    spared_seconds: float = 0.0


def training_rows(dataset: Dataset, train: Ints, share: float, seed: int) -> Ints:
    """A share of a fold's rows. With one seed, a smaller share is part of a larger one."""
    if share >= 1:
        return train
    wanted = max(FEWEST_SAMPLED_ROWS, round(share * len(train)))
    draws = np.random.default_rng([seed, 2]).random(len(dataset.y))[train]
    return np.sort(train[np.argsort(draws)[:wanted]])


def as_rates(dataset: Dataset) -> Dataset:
    """With the exposure taken out of the columns, and out of the target."""
    rows = dataset.rows
    y, weight = dataset.shape.loss.rates(dataset.y, dataset.weight, rows.values[:, -1])
    return dataclasses.replace(
        dataset,
        columns=dataset.columns[:-1],
        rows=Rows(rows.values[:, :-1], rows.texts, rows.blocks),
        y=y,
        weight=weight,
        has_exposure=False,
    )


def set_up(
    dataset: Dataset,
    recipe: Recipe | None,
    target_transform: str,
    train: Ints,
    valid: Ints,
    seed: int,
) -> FoldSetup:
    """Fits the features on `train`. With no recipe, no column is read and no row resampled."""
    rng = np.random.default_rng([seed, 3])
    resample = dataset.resample if recipe and dataset.shape.classes else "none"
    sampled = train
    if resample in ("under", "auto"):
        sampled = train[undersample(dataset.y[train], resample, rng)]
    y, y_valid, present, links = _learnt_target(dataset, sampled, valid, target_transform)
    weights = dataset.shape.loss.weights(dataset.y, dataset.weight)
    weight = _mean_one(weights, sampled)
    structure = dataset.folds.structure.take(sampled)
    memo = Memo(dataset.kept_features).given(sampled)
    transform, x = _features(
        dataset, recipe, sampled, y, weight, len(present), structure, memo, seed
    )
    origin = None
    if resample in ("over", "smote"):
        x, origin = oversample(x, y, transform.features, resample == "smote", rng)
        y, weight = y[origin], _mean_one(weight, origin)
    weight_valid = _mean_one(weights, valid)
    if dataset.shape.classes:
        links += _reweighing(dataset, train, present, np.bincount(y, weight).astype(float))
        weight_valid = _as_trained(dataset, train, valid, y, present, weight_valid)
    training = FoldData(
        x=x,
        y=y,
        weight=weight,
        x_valid=_apply(transform, _rows(dataset, recipe, valid), memo.given(valid)),
        y_valid=y_valid,
        weight_valid=weight_valid,
        classes=len(present),
        features=transform.features,
        shape=dataclasses.replace(dataset.shape, loss=dataset.shape.loss.for_methods),
        inner_split=_inner_splitter(structure, len(sampled), origin, seed),
        monotone=_directions(dataset, transform) if recipe else None,
        independent=structure.independent and origin is None,
        real_rows=None if origin is None else len(sampled),
        seed=seed,
        device=dataset.device,
    )
    return FoldSetup(transform, training, links, sum(memo.spared))


def _rows(dataset: Dataset, recipe: Recipe | None, positions: Ints) -> Rows:
    if recipe is None:
        return Rows(np.empty((len(positions), 0)))
    return dataset.rows if len(positions) == len(dataset.rows) else dataset.rows.take(positions)


def _features(
    dataset: Dataset,
    recipe: Recipe | None,
    train: Ints,
    y: Values,
    weight: Floats | None,
    classes: int,
    structure: Structure,
    memo: Memo,
    seed: int,
) -> tuple[Transform, Matrix]:
    columns = dataset.columns if recipe else ()
    return fit_features(
        recipe or Recipe(),
        columns,
        _rows(dataset, recipe, train),
        y,
        weight,
        classes,
        seed,
        group=structure.group,
        time=structure.time,
        monotone=tuple(i for i, column in enumerate(columns) if column.name in dataset.monotone),
        fewest=dataset.fewest_sharing,
        memo=memo,
    )


def _apply(transform: Transform, rows: Rows, memo: Memo) -> Matrix:
    sources = (*transform.quantities, *transform.sparse)
    kinds: tuple[type[FeatureSource], ...] = BagOfWords, TextForm, Topics
    of_texts = (part for part in sources if isinstance(part, kinds))
    known = {part: memo.recall(part, partial(part.apply, rows)) for part in of_texts if len(rows)}
    return transform.apply(rows, known)


def _mean_one(weight: Floats | None, positions: Ints) -> Floats | None:
    if weight is None or not len(positions):
        return None
    return np.asarray(weight[positions] / weight[positions].mean())


def _learnt_target(
    dataset: Dataset, train: Ints, valid: Ints, transform: str
) -> tuple[Values, Values, Ints, tuple[Predictor, ...]]:
    """The target as the method sees it, the classes present, and the links that undo the change."""
    y, y_valid = dataset.y[train], dataset.y[valid]
    if dataset.shape.classes:
        present = np.flatnonzero(np.bincount(y))
        code_of = np.zeros(dataset.shape.classes, dtype=np.int64)
        code_of[present] = np.arange(len(present))
        return code_of[y], code_of[y_valid], present, ()
    links: tuple[Predictor, ...] = ()
    loss = dataset.shape.loss
    transform = "log" if loss.on_logs else transform
    if loss.power is not None:
        links = (Floor(max(1e-3 * float(y.mean()), 1e-12)),)
    if transform != "none":
        forward = np.log if transform == "log" else np.sqrt
        lowest = float(y.min())
        shift = 0.0 if lowest > 0 else 0.1 * (float(y.mean()) - lowest) - lowest + 1e-12
        shift = 1.0 if loss.on_logs else shift
        y, y_valid = forward(y + shift), forward(np.maximum(y_valid, lowest) + shift)
        margin = 0.1 * float(np.ptp(y))
        ends = y.min() - margin * (transform == "log"), y.max() + margin
        low, high = map(float, rounded_outwards(*ends))
        links = (Untransform("log" if transform == "log" else "sqrt", shift, low, high), *links)
    return y, y_valid, np.empty(0, dtype=np.int64), links


def _reweighing(
    dataset: Dataset, train: Ints, present: Ints, trained: Floats
) -> tuple[Predictor, ...]:
    """The link from the class shares that were trained on to those where the model is used."""
    classes = dataset.shape.classes
    wanted = dataset.priors
    if wanted is None:
        weight = None if dataset.weight is None else dataset.weight[train]
        wanted = np.bincount(dataset.y[train], weight, minlength=classes).astype(float)
    factors = np.ones(classes)
    factors[present] = (wanted[present] / wanted[present].sum()) / (trained / trained.sum())
    if len(present) == classes and np.allclose(factors, 1, rtol=1e-9):
        return ()
    return (Reweigh(present, factors, floor=0.5 / (len(train) + 1)),)


def _as_trained(
    dataset: Dataset, train: Ints, valid: Ints, y: Ints, present: Ints, weight: Floats | None
) -> Floats | None:
    """Validation weights that mimic the trained class shares, so that stopping early is fair."""
    if len(y) == len(train) and len(present) == dataset.shape.classes:
        return weight
    rates = np.zeros(dataset.shape.classes)
    rates[present] = np.bincount(y) / np.bincount(dataset.y[train])[present]
    return np.asarray(rates[dataset.y[valid]] * (1.0 if weight is None else weight))


def _inner_splitter(
    structure: Structure, rows: int, origin: Ints | None, seed: int
) -> Callable[[float], tuple[Ints, Ints]]:
    def split(share: float) -> tuple[Ints, Ints]:
        rng = np.random.default_rng([seed, 4])
        kept, held = structure.split(rows, max(1, round(share * rows)), rng)
        if not len(kept) or not len(held):
            raise ValueError("a fold has too few groups or times to hold some out")
        if origin is None:
            return kept, held
        # Copies of a row stay on its side.
        return np.flatnonzero(np.isin(origin, kept)), np.flatnonzero(np.isin(origin, held))

    return split


def _directions(dataset: Dataset, transform: Transform) -> Ints | None:
    if not dataset.monotone:
        return None
    wanted = [dataset.monotone.get(column.name, 0) for column in dataset.columns]
    return np.array([wanted[f.sources[0]] if f.increasing else 0 for f in transform.features])
