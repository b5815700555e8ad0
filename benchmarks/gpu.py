"""Five folds of `deep` trained together, against the same folds one by one in eager PyTorch.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --rows 2000

Both ways take the same steps with the same network. The last column is the largest gap between
the device's predictions and those of the stored NumPy predictor.
"""

import argparse
import sys
import time
from unittest import mock

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold

from surefit._models.base import FoldData, ProblemShape
from surefit._models.devices import resolve_device
from surefit._models.neural.solvers import loop
from surefit._models.registry import get_method
from surefit._utils.errors import SurefitError

DEEP = get_method("deep")

COLUMNS = 20


def five_folds(rows: int, device: str) -> list[FoldData]:
    x, y = make_classification(rows, COLUMNS, n_informative=12, random_state=0)
    x = (x / x.std(axis=0)).astype(np.float32)
    shape = ProblemShape("binary", rows * 4 // 5, COLUMNS, COLUMNS, 2, numbers=COLUMNS)
    common = {"classes": 2, "features": (), "shape": shape, "inner_split": None, "device": device}
    return [
        FoldData(x[a], y[a], None, x[b], y[b], None, **common, may_stop_early=False)
        for a, b in KFold(5).split(x)
    ]


def together(settings: dict, folds: list[FoldData]) -> list:
    return DEEP.train_together(settings, folds)


def one_by_one(settings: dict, folds: list[FoldData]) -> list:
    with mock.patch.object(loop, "Replayed", lambda step: step):
        return [DEEP.train(settings, data) for data in folds]


def timed(train, folds: list[FoldData]) -> tuple[float, list]:
    # The first run pays for starting CUDA and choosing kernels.
    train(DEEP.with_defaults({"epochs": (1,)}), folds)
    started = time.perf_counter()
    paths = train(DEEP.with_defaults({}), folds)
    return time.perf_counter() - started, paths


def mean_loss(paths: list, folds: list[FoldData]) -> float:
    pairs = zip(paths, folds, strict=True)
    return float(np.mean([data.validation_loss(path.predictions[-1]) for path, data in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    arguments = parser.parse_args()
    try:
        device = resolve_device(arguments.device)
    except SurefitError as error:
        sys.exit(f"Not measured. {error}")
    print(torch.cuda.get_device_name() if device == "cuda" else "One CPU core", end="\n\n")
    print("| Rows | Together (s) | One by one (s) | Speed-up | Log losses | Gap to NumPy |")
    print("|---|---|---|---|---|---|")
    for rows in arguments.rows:
        folds = five_folds(rows, device)
        (quick, paths), (slow, eager) = timed(together, folds), timed(one_by_one, folds)
        gap = np.abs(paths[0].predictors[-1].predict(folds[0].x_valid) - paths[0].predictions[-1])
        print(
            f"| {rows:,} | {quick:.2f} | {slow:.2f} | {slow / quick:.1f} "
            f"| {mean_loss(paths, folds):.4f}, {mean_loss(eager, folds):.4f} | {gap.max():.1e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
