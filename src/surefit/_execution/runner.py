"""Running one trial. This is all that a worker does."""

import dataclasses
import re
import time
import warnings
import zlib

import numpy as np

from surefit._execution.fold_setup import FoldSetup, as_rates, set_up, training_rows
from surefit._execution.trial import Dataset, FoldResult, Trial, TrialResult
from surefit._models.base import Clock, FittedPath, Method, Settings, adjusted
from surefit._models.own.predictors import AsFrame
from surefit._models.predictors import Chain, PerExposure, Pipeline, RowPredictor
from surefit._models.registry import BASELINE, get_method, method_of
from surefit._splits import LEAVE_ONE_OUT, REFIT, RESUBSTITUTION
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitWarning, warn

TIMED_BATCH = 64
# PyTorch, cuBLAS and XGBoost raise errors of many types for a full GPU.
_GPU_IS_FULL = re.compile("out of memory|ALLOC_FAILED|MemoryAllocation|bad_alloc")


def run_trial(dataset: Dataset, trial: Trial, clock: Clock, threads: int = 1) -> TrialResult:
    """A candidate that fails gives a result that says why."""
    started, worked = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", SurefitWarning)
        try:
            result = TrialResult(trial, (_fit_fold(dataset, trial, clock, threads),))
        except MemoryError:
            raise
        except TimeoutError:
            result = TrialResult(trial, failure="time ran out", timed_out=True)
        except Exception as error:
            result = TrialResult(trial, failure=_reason(error))
    messages = tuple(dict.fromkeys(str(warning.message) for warning in caught))
    seconds, worked = time.perf_counter() - started, time.process_time() - worked
    return dataclasses.replace(result, seconds=seconds, warnings=messages, processor_seconds=worked)


def _fit_fold(dataset: Dataset, trial: Trial, clock: Clock, threads: int) -> FoldResult:
    try:
        return _Fit(dataset, trial, clock, threads).run()
    except Exception as error:
        if dataset.device != "cuda" or not _GPU_IS_FULL.search(str(error)):
            raise
    warn(f"The GPU ran out of memory, so {trial.candidate.method} was trained on the CPU.")
    return _Fit(dataclasses.replace(dataset, device="cpu"), trial, clock, threads).run()


def _reason(error: Exception) -> str:
    message = " ".join(str(error).split())[:300]
    return message if isinstance(error, ValueError) else f"{type(error).__name__}: {message}"


@dataclasses.dataclass
class _Fit:
    dataset: Dataset
    trial: Trial
    clock: Clock
    threads: int

    def __post_init__(self) -> None:
        name = self.trial.candidate.method
        self.method: Method = method_of(name, self.dataset.estimators.get(name))
        self.settings: Settings = self.method.with_defaults(self.trial.candidate.settings)

    def run(self) -> FoldResult:
        (number,) = self.trial.folds
        return self._leave_one_out() if number == LEAVE_ONE_OUT else self._fold(number)

    def _fold(self, number: int, may_stop_early: bool = True) -> FoldResult:
        started = time.perf_counter()
        setup = self._set_up(number, may_stop_early)
        # With one class to learn from, every method comes to the same constant.
        method = get_method(BASELINE) if setup.training.classes == 1 else self.method
        path = method.train(self.settings, setup.training)
        return self._result(number, setup, path, time.perf_counter() - started)

    def _set_up(self, number: int, may_stop_early: bool = True) -> FoldSetup:
        dataset, trial = self.dataset, self.trial
        recipe = None
        if self.method.reads_columns and not self.method.takes_table:
            if self.clock.expired():
                raise TimeoutError
            own = self.method.recipe(self.settings, dataset.shape)
            recipe = adjusted(own, self.settings, self.method.settings)
        seed = zlib.crc32(f"{trial.seed} {number} {trial.candidate.key}".encode()) >> 1
        train = training_rows(dataset, dataset.folds.train(number), trial.share, trial.seed)
        transform = self.settings.get("target_transform", "none")
        learnt = as_rates(dataset) if dataset.has_exposure else dataset
        setup = set_up(learnt, recipe, transform, train, dataset.folds.valid(number), seed)
        if self.method.takes_table:
            setup = _on_table(setup, learnt, train, dataset.folds.valid(number))
        training = dataclasses.replace(
            setup.training,
            clock=self.clock,
            threads=self.threads,
            last_point=trial.last_point,
            may_stop_early=may_stop_early
            and dataset.may_stop_early
            and number not in (REFIT, RESUBSTITUTION, LEAVE_ONE_OUT),
        )
        return dataclasses.replace(setup, training=training)

    def _result(
        self, number: int, setup: FoldSetup, path: FittedPath, seconds: float
    ) -> FoldResult:
        kept = slice(None if self.trial.last_point is None else self.trial.last_point + 1)
        predictors: list[RowPredictor] = []
        dataset, predictions = self.dataset, []
        for core, outputs in zip(path.predictors[kept], path.predictions[kept], strict=True):
            predictor: RowPredictor = Pipeline(setup.transform, core)
            for link in setup.links:
                predictor, outputs = Chain(predictor, link), link.predict(outputs)
            if dataset.has_exposure:
                predictor = PerExposure(predictor, dataset.columns[-1].name)
                outputs = outputs * dataset.rows.values[dataset.folds.valid(number), -1:]
            predictors.append(predictor)
            predictions.append(outputs)
        if not all(np.isfinite(outputs).all() for outputs in predictions):
            raise ValueError("its predictions were not finite")
        one_row, per_row = self._time(predictors[-1])
        return FoldResult(
            fold=number,
            points=tuple(map(float, path.points[kept])),
            predictors=tuple(predictors),
            # Probabilities lose nothing that matters in single precision; large targets would.
            predictions=np.array(predictions, np.float32 if setup.training.classes else np.float64),
            seconds=seconds,
            predict_seconds=one_row,
            batch_seconds=per_row,
            cut_short=path.cut_short,
            parameters=_floats(path.parameters, kept),
            vc_dimensions=_floats(path.vc_dimensions, kept),
            spared_seconds=setup.spared_seconds,
        )

    def _time(self, predictor: RowPredictor) -> tuple[float, float]:
        """Seconds to predict one row, and per row of a batch. One fold speaks for all."""
        if self.trial.folds[0] > 0:
            return 0.0, 0.0
        seconds = []
        # The first call pays for what is set up once.
        for size in (1, 1, TIMED_BATCH):
            rows = self.dataset.rows.take(slice(size))
            started = time.perf_counter()
            predictor.predict(rows)
            seconds.append(time.perf_counter() - started)
        return seconds[1], max(seconds[2] - seconds[1], 0.1 * seconds[2]) / len(rows)

    def _leave_one_out(self) -> FoldResult:
        """Each row, or group, predicted from the others; the predictors are fitted to all rows."""
        started = time.perf_counter()
        dataset, folds = self.dataset, self.dataset.folds
        setup = self._set_up(LEAVE_ONE_OUT)
        if folds.structure.independent and _is_plain(dataset, setup, self.trial):
            path = self.method.leave_one_out(self.settings, setup.training)
            if path is not None:
                return self._result(LEAVE_ONE_OUT, setup, path, time.perf_counter() - started)
        whole = self._fold(REFIT)
        points, _, outputs = whole.predictions.shape
        predictions: Floats = np.empty((points, len(dataset.y), outputs))
        for number in range(folds.count):
            fold = self._fold(number, may_stop_early=False)
            reached = np.minimum(np.arange(points), len(fold.points) - 1)
            predictions[:, folds.valid(number)] = fold.predictions[reached]
        seconds = time.perf_counter() - started
        return dataclasses.replace(
            whole, fold=LEAVE_ONE_OUT, predictions=predictions, seconds=seconds
        )


def _on_table(setup: FoldSetup, dataset: Dataset, train: Ints, valid: Ints) -> FoldSetup:
    as_frame = AsFrame(tuple(column.name for column in dataset.columns), columns=dataset.columns)
    x, x_valid = (as_frame.apply(dataset.rows.take(rows)) for rows in (train, valid))
    training = dataclasses.replace(setup.training, x=x, x_valid=x_valid)
    return dataclasses.replace(setup, transform=as_frame, training=training)


def _is_plain(dataset: Dataset, setup: FoldSetup, trial: Trial) -> bool:
    """Whether the method sees each row once, through features that never met its target."""
    same_rows = len(setup.training.y) == len(dataset.y) and trial.share >= 1
    x = setup.training.x
    return same_rows and isinstance(x, np.ndarray) and np.allclose(x, setup.training.x_valid)


def _floats(values: object, kept: slice) -> tuple[float, ...] | None:
    return None if values is None else tuple(np.asarray(values, dtype=float)[kept].tolist())
