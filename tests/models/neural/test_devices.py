import subprocess
import sys

import pytest

from surefit._models import devices
from surefit._utils.errors import SurefitError, SurefitWarning


def test_without_a_gpu_auto_is_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(devices, "_driver_sees_gpu", lambda: False)
    assert devices.resolve_device("auto") == devices.resolve_device("cpu") == "cpu"
    with pytest.raises(SurefitError, match="no NVIDIA GPU was found"):
        devices.resolve_device("cuda")


def test_a_gpu_that_nothing_installed_can_use_is_explained(monkeypatch):
    monkeypatch.setattr(devices, "_driver_sees_gpu", lambda: True)
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    monkeypatch.setattr(devices, "_xgboost_has_cuda", lambda: False)
    assert devices.resolve_device("auto") == "cpu"
    with pytest.raises(SurefitError, match=r'pip install ".\[neural\]"'):
        devices.resolve_device("cuda")
    monkeypatch.setattr(devices, "_xgboost_has_cuda", lambda: True)
    assert devices.resolve_device("auto") == "cuda"


def test_planning_and_predicting_import_no_pytorch():
    script = (
        "import sys, surefit._models.neural.methods; from surefit._models import devices;"
        "from surefit._models.catalogue import register_parts; register_parts();"
        "devices._driver_sees_gpu = bool; devices.resolve_device('auto');"
        "assert not {'torch', 'timm', 'PIL', 'onnxruntime'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("room", "expected", "message"),
    [(200, ("cuda", 128), "cut from 512 rows to 128"), (0, ("cpu", 512), "trained on the CPU")],
)
def test_a_full_gpu_means_smaller_batches_and_then_the_cpu(monkeypatch, room, expected, message):
    torch = pytest.importorskip("torch", reason="the neural extra is not installed")
    from surefit._models.neural.solvers.pytorch import within_memory

    def train(device, batch):
        if device == "cuda" and batch > room:
            raise torch.cuda.OutOfMemoryError
        return device, batch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(SurefitWarning, match=message):
        assert within_memory(train, "cuda", 512) == expected
