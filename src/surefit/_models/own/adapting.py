"""What `fit` and `compare` both ask of a scikit-learn estimator."""

from typing import Any


def is_for_task(estimator: Any, classifies: bool) -> bool:
    """Whether nothing says that it is for the other task."""
    from sklearn.base import is_classifier, is_regressor

    is_other = is_regressor if classifies else is_classifier
    return not (hasattr(estimator, "__sklearn_tags__") and is_other(estimator))


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Unfitted, with `seed` for each `random_state` that was left open."""
    from sklearn.base import clone

    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    for name, value in parameters.items():
        if name.split("__")[-1] == "random_state" and value is None:
            copy.set_params(**{name: seed})
    return copy


def weight_argument(estimator: Any) -> str | None:
    """The keyword under which its `fit` takes row weights."""
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return (name := weight_argument(last)) and f"{step}__{name}"
    # A search or other wrapper hands its arguments on.
    inner = getattr(estimator, "estimator", None)
    hands_on = any(has_fit_parameter(estimator, name) for name in ("params", "fit_params"))
    return weight_argument(inner) if inner is not None and hands_on else None
