"""`surefit.load`, and the choice of one target's model from a file that has several."""

import os
from collections.abc import Callable
from typing import Any

from surefit._api.model import Model
from surefit._api.multi_target import MultiTargetModel
from surefit._api.unsupervised_results import Anomalies, Clustering, Reduction, Unsupervised
from surefit._record.model_file import read_model
from surefit._record.run import Run
from surefit._record.several import SeveralRuns
from surefit._record.unsupervised import AnomalyRun, ClusterRun, ReductionRun
from surefit._utils.errors import SurefitError, quoted

# What users get for each kind of thing that a model file may hold.
_VIEWS: dict[type, Callable[[Any], Any]] = {
    Run: Model,
    SeveralRuns: lambda several: MultiTargetModel(map(Model, several.runs)),
    ClusterRun: Clustering,
    ReductionRun: Reduction,
    AnomalyRun: Anomalies,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file. It runs no code from the file, and predicts just as the saved model did.

    Returns
    -------
    Model, or MultiTargetModel if it was fitted for several targets
        Or what `cluster`, `reduce` or `anomalies` returned.

    Examples
    --------
    >>> import pathlib, tempfile, surefit
    >>> table = {"x": [i % 30 for i in range(90)], "z": [i * 7 % 29 for i in range(90)]}
    >>> table["y"] = [x + z for x, z in zip(table["x"], table["z"])]
    >>> model = surefit.fit(table, target="y", methods=["linear"], trials=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(path := pathlib.Path(folder, "line.surefit"))
    ...     surefit.load(path).predict({"x": 15, "z": 5}).round(1).tolist()
    [20.0]
    """
    content = read_model(path)
    return _VIEWS[type(content)](content)


def load_any(path: str, target: str | None = None) -> Model | MultiTargetModel | Unsupervised[Any]:
    """For the commands, whose flag -t picks a `target`."""
    return load(path) if target is None else load_predictor(path, target)


def load_predictor(path: str, target: str | None = None) -> Model | MultiTargetModel:
    """The same, for what needs a target."""
    model: Model | MultiTargetModel | Unsupervised[Any] = load(path)
    if isinstance(model, Unsupervised):
        raise SurefitError(
            f'"{path}" was learnt without a target, and this needs one. Use predict, show or '
            "report on it, without options that concern a target."
        )
    if target is None:
        return model
    return (MultiTargetModel([model]) if isinstance(model, Model) else model)[target]


def load_one(path: str, target: str | None = None) -> Model:
    """The same, for what has a meaning for one target only."""
    model = load_predictor(path, target)
    if isinstance(model, MultiTargetModel):
        raise SurefitError(
            f'"{path}" predicts {quoted(model.targets)}, and this is for one target at a time. '
            f'Pick one with -t, as in -t "{model.targets[0]}".'
        )
    return model
