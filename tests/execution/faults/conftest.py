import pytest
from fault_injection import Stage

from surefit._execution.workers import stop_idle_workers


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Workers started in this test, from this process or from a script, take their cues here."""
    stage = Stage(tmp_path)
    stop_idle_workers()
    monkeypatch.setenv("PYTHONPATH", stage.environment["PYTHONPATH"])
    yield stage
    stop_idle_workers()
