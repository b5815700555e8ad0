"""Choice by a penalty on the training loss, in place of cross-validation."""

import math

from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._arguments import check_between, check_count, check_fraction
from surefit.stats._bounds.uniform import vc_complexity

RULES = ("cp", "aic", "bic", "srm")


def penalised_loss(
    rule: str,
    training_loss: float,
    size: float,
    rows: int,
    *,
    classification: bool,
    noise_variance: float | None = None,
    rank: int = 0,
    level: float = 0.95,
) -> float:
    """The training loss plus a penalty for the size of the model. Smaller is better.

    Parameters
    ----------
    rule : {"cp", "aic", "bic", "srm"}
        Mallows' Cp, for regression; Akaike's or Schwarz's criterion, per row and on the scale of
        the negative log-likelihood; or structural risk minimisation, for two classes.
    training_loss : float
        Mean squared error for regression, where AIC and BIC assume Gaussian noise. For classes,
        the mean negative log-likelihood, or under "srm" the share of errors.
    size : float
        The number of free parameters, or under "srm" the VC dimension.
    rows : int
        The number of training rows.
    classification : bool
        Whether the target is a class.
    noise_variance : float, optional
        Needed by "cp": the residual variance of a model large enough to have little bias.
    rank : int
        Under "srm", the position of the model's class in a list fixed in advance. It gets the
        prior weight ``1 / ((rank + 1) (rank + 2))``, so no two classes may share a rank.
    level : float
        Under "srm", the result bounds the error of every model of every class at once with this
        probability.

    Examples
    --------
    >>> from surefit.stats import penalised_loss
    >>> round(penalised_loss("aic", 0.40, 5, 100, classification=True), 3)
    0.45
    >>> round(penalised_loss("cp", 2.0, 5, 100, classification=False, noise_variance=2.0), 3)
    2.2
    """
    if rule not in RULES:
        raise SurefitError(f'There is no penalty "{rule}". {did_you_mean(rule, RULES)}')
    check_between("training_loss", training_loss, 0)
    check_between("size", size, 0)
    check_count("rows", rows)
    if rule == "srm":
        check_count("rank", rank, 0)
        check_fraction("level", level)
        if not classification:
            raise SurefitError('"srm" is for two classes. For numbers use "cp", "aic" or "bic".')
        prior = math.sqrt(math.log((rank + 1) * (rank + 2)) / (2 * rows))
        chance = math.sqrt(-math.log(1 - level) / (2 * rows))
        return training_loss + vc_complexity(size, rows) + prior + chance
    if rule == "cp":
        if classification:
            raise SurefitError('"cp" is for a numeric target. For classes use "aic" or "bic".')
        if noise_variance is None:
            raise SurefitError('"cp" needs noise_variance: that of the largest model\'s residuals.')
        return training_loss + 2 * size * noise_variance / rows
    if not classification:
        # A fit that can pass through every row has an unbounded likelihood, and proves nothing.
        if size >= rows:
            return math.inf
        training_loss = (math.log(2 * math.pi * max(training_loss, 1e-300)) + 1) / 2
    return training_loss + size / rows * (1 if rule == "aic" else math.log(rows) / 2)
