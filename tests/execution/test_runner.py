import dataclasses

import pytest
from fault_injection import table

import surefit
from surefit._execution import runner
from surefit._models.base import Clock
from surefit._models.registry import get_method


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
