import dataclasses

import numpy as np
import pytest
from fault_injection import table
from feature_tables import table as feature_table

import surefit
from surefit._execution import runner
from surefit._execution.trial import Candidate, Dataset, Trial
from surefit._features import memo, text
from surefit._models.base import Clock, ProblemShape
from surefit._models.registry import get_method
from surefit._splits import Structure, make_folds


@pytest.fixture(scope="module")
def work():
    """The dataset and a trial of a real fit."""
    calls, real = [], runner.run_trial
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "run_trial", lambda *call: calls.append(call) or real(*call))
        patch.setattr("surefit._execution.backends.can_start_workers", bool)
        surefit.fit(table(), "y", methods=["lda"], trials=1, folds=2, jobs=1)
    return next(call[:2] for call in calls if call[1].candidate.method == "lda")


@pytest.mark.parametrize(
    ("message", "falls_back"),
    [
        ("CUDA error: out of memory", True),
        ("Memory allocation error on worker 0: std::bad_alloc: cudaErrorMemoryAllocation", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_a_full_gpu_sends_any_method_to_the_cpu(work, monkeypatch, message, falls_back):
    dataset, trial = work
    method = get_method("lda")
    real = method.train

    def train(_, settings, data):
        if data.device == "cuda":
            raise RuntimeError(message)
        return real(settings, data)

    monkeypatch.setattr(type(method), "train", train)
    result = runner.run_trial(dataclasses.replace(dataset, device="cuda"), trial, Clock())
    assert bool(result.folds) == falls_back
    assert result.warnings == falls_back * (
        "The GPU ran out of memory, so lda was trained on the CPU.",
    )


def test_a_folds_texts_are_counted_once_and_no_result_depends_on_what_ran_before(monkeypatch):
    random = np.random.default_rng(0)
    words = random.choice([f"w{letter}" for letter in "abcdefghijkl"], (200, 4))
    y = np.exp((words == "wa").sum(axis=1) + 0.1 * random.normal(size=200))
    columns, rows = feature_table(note=("text", [" ".join(each) for each in words]))
    shape = ProblemShape("regression", 100, 1, 30, texts=1)
    dataset = Dataset(columns, rows, y, None, make_folds(y, Structure(), 2, 0), shape)
    settings = [{}, {"leaves": 4}, {"target_transform": "log"}]
    candidates = [Candidate("linear"), *(Candidate("lightgbm", each) for each in settings)]
    trials = [Trial(candidate, (fold,)) for candidate in candidates for fold in (0, 1)]

    def outputs(dataset, trial):
        return runner.run_trial(dataset, trial, Clock()).folds[0].predictions

    alone = [outputs(dataclasses.replace(dataset), trial) for trial in trials]
    calls, real = [], text.fit_terms
    monkeypatch.setattr(text, "fit_terms", lambda *a, **k: calls.append(a) or real(*a, **k))
    for trial, expected in zip(trials, alone, strict=True):
        np.testing.assert_array_equal(outputs(dataset, trial), expected)
    # Words and characters, in two folds.
    assert len(calls) == 4
    again = runner.run_trial(dataset, trials[2], Clock()).folds[0]
    assert again.spared_seconds > 0


def test_a_full_memo_still_answers(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 1000)
    kept = memo.Memo()
    first = [kept.recall(key, lambda: np.zeros(100)) for key in "ab"]
    again = [kept.recall(key, lambda: np.ones(100)) for key in "ab"]
    assert again[0] is first[0] and again[1].all()
