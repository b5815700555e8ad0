"""The target as a network learns it."""

import numpy as np
import torch
from torch import Tensor

from surefit.methods.training import FoldData
from surefit.predictors.deep import OutputHead


def fit_outputs(data: FoldData) -> OutputHead:
    if data.classes:
        return OutputHead(None)
    center = float(np.average(data.y, weights=data.weight))
    limits = (float(data.y.min()), float(data.y.max()))
    reach = max(limits[1] - center, center - limits[0]) or 1.0
    spread = reach * float(np.std((data.y - center) / reach))
    return OutputHead(limits, center, spread or 1.0)


def score_count(data: FoldData) -> int:
    return data.classes if data.classes > 2 else 1


def starting_scores(data: FoldData) -> Tensor:
    """The best constant, so that no step is spent on how rare a class is."""
    if not data.classes:
        return torch.zeros(1)
    logs = np.log(np.bincount(data.y, data.weight, data.classes) + 1.0)
    return torch.tensor(logs[1:] - logs[0] if data.classes == 2 else logs - logs.mean()).float()


def row_losses(scores: Tensor, y: Tensor, data: FoldData) -> Tensor:
    """For scores of shape (folds, rows, scores)."""
    if data.classes > 2:
        return -scores.log_softmax(dim=2).gather(2, y.long()[:, :, None])[:, :, 0]
    if data.classes:
        return torch.nn.functional.binary_cross_entropy_with_logits(
            scores[:, :, 0], y, reduction="none"
        )
    errors = scores[:, :, 0] - y
    return errors.abs() if data.shape.metric == "mae" else errors.square()
