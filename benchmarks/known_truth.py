"""Simulated tables whose truth is known, and the true risk of a model on them.

The risks are worked out here without surefit's own metrics. They average over the label given each
fresh row, so that few fresh rows give a precise figure.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, kl_div

FEATURES = 6
FRESH_ROWS = 10_000
GROUP_SIZE = 10
AUTOCORRELATION = 0.8
SIGNALS = {
    "smooth": lambda x: 1.2 * x[:, 0] - 0.8 * x[:, 1] + np.sin(2 * x[:, 2]),
    "stepwise": lambda x: 2.0 * (x[:, 0] > 0.3) + 1.5 * (x[:, 1] * x[:, 2] > 0) - 1.5,
    "weak": lambda x: 0.3 * x[:, 0] + 0.2 * x[:, 1],
}


@dataclass(frozen=True)
class Source:
    """`rows` is "plain", "grouped", "time-ordered", "weighted", "prior-shifted", or for
    numbers "uneven" (noise that grows with a column) or "exposed" (counts over an exposure).
    """

    signal: str
    rows: str
    classification: bool

    def draw(self, count, rng):
        """A table with the target "y"."""
        x, mean, group = self._inputs(count, rng, max(count // GROUP_SIZE, 2))
        table = _columns(x)
        if self.classification:
            table["y"] = (rng.random(count) < expit(mean)).astype(int)
        elif self.rows == "exposed":
            table["years"] = rng.lognormal(0, 0.7, count)
            table["y"] = rng.poisson(table["years"] * np.exp(mean / 2))
        else:
            size = np.exp(x[:, 3] / 2) if self.rows == "uneven" else 1
            table["y"] = mean + size * self._noise(count, rng)
        extra = {
            "grouped": {"site": group},
            "time-ordered": {"day": np.arange(count)},
            "weighted": {"importance": _weight(x)},
        }
        return table | extra.get(self.rows, {})

    def options(self):
        return {
            "grouped": {"group": "site"},
            "time-ordered": {"order_by": "day", "ignore": ["day"]},
            "weighted": {"weight": "importance"},
            "prior-shifted": {"priors": {0: 0.35, 1: 0.65}},
            "exposed": {"exposure": "years"},
        }.get(self.rows, {})

    def true_risks(self, model, rng, costs=None):
        if self.rows in ("uneven", "exposed"):
            return _sampled_risk(model, self.draw(5 * FRESH_ROWS, rng))
        x, mean, _ = self._inputs(FRESH_ROWS, rng, FRESH_ROWS)
        weight = _weight(x) if self.rows == "weighted" else np.ones(len(x))
        if not self.classification:
            squared = np.average((model.predict(_columns(x)) - mean) ** 2, weights=weight)
            return {"rmse": float(np.sqrt(squared + 1))}
        mass = weight[:, None] * expit(np.column_stack([-mean, mean]))
        if self.rows == "prior-shifted":
            mass *= list(self.options()["priors"].values()) / mass.sum(axis=0)
        probability = model.predict_proba(_columns(x))[:, 1]
        return _binary_risks(probability, model.threshold, mass / mass.sum(), costs)

    def _inputs(self, count, rng, groups):
        """Rows of a group share part of their inputs, and an effect that no input shows."""
        x, group = rng.normal(size=(count, FEATURES)), rng.integers(groups, size=count)
        if self.rows != "grouped":
            return x, SIGNALS[self.signal](x), group
        x = (x + rng.normal(size=(groups, FEATURES))[group]) / np.sqrt(2)
        return x, SIGNALS[self.signal](x) + rng.normal(size=groups)[group], group

    def _noise(self, count, rng):
        """Of variance 1: Student's t with five degrees of freedom, or a Gaussian AR(1)."""
        if self.rows != "time-ordered":
            return rng.standard_t(5, count) * np.sqrt(3 / 5)
        shocks = rng.normal(0, np.sqrt(1 - AUTOCORRELATION**2), count + 100)
        return lfilter([1], [1, -AUTOCORRELATION], shocks)[100:]


def shortfall(truth, predicted):
    """A user's loss, which charges nine times more for predicting too low."""
    return np.where(truth > predicted, 9 * (truth - predicted), predicted - truth)


def _sampled_risk(model, fresh):
    y, name = fresh["y"], model.risk.metric
    if name == "pinball":
        gaps, levels = y[:, None] - model.predict_quantiles(fresh), np.array(model.quantiles)
        losses = np.maximum(levels * gaps, (levels - 1) * gaps)
    elif name == "poisson":
        losses = 2 * kl_div(y, model.predict(fresh))
    else:
        losses = shortfall(y, model.predict(fresh))
    return {name: float(losses.mean())}


def _columns(x):
    return {f"x{j}": x[:, j] for j in range(FEATURES)}


def _weight(x):
    return np.exp(0.7 * x[:, 0])


def _binary_risks(probability, threshold, mass, costs):
    """`mass` is the share of the population at each row and class."""
    both = np.column_stack([1 - probability, probability])
    called = probability >= threshold
    wrong = (mass * np.column_stack([called, ~called])).sum(axis=0)
    ranks = np.unique(probability, return_inverse=True)[1]
    negative, positive = (np.bincount(ranks, side / side.sum()) for side in mass.T)
    surprise = -np.log(np.maximum(both, np.finfo(float).eps))
    risks = {
        "error": wrong.sum(),
        "log_loss": (mass * surprise).sum(),
        # Of the loss of one row.
        "error variance": wrong.sum() * (1 - wrong.sum()),
        "log_loss variance": (mass * surprise**2).sum() - (mass * surprise).sum() ** 2,
        "brier": (mass * (1 - both) ** 2).sum(),
        "auc": positive @ (np.cumsum(negative) - negative / 2),
    }
    if costs:
        risks["cost"] = wrong @ [costs[0], costs[1]]
    return {name: float(value) for name, value in risks.items()}
