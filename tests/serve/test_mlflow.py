"""The manual's recipe, in a process of its own, since MLflow keeps global state."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
from served_models import fitted, table

PAGE = Path(__file__).parents[2] / "docs" / "serving.md"
CHECKS = """
assert predictions.tolist() == model.predict("diabetes.csv").tolist()
recorded = mlflow.get_run(logged.run_id).data
assert recorded.metrics["rmse"] == model.risk.estimate
assert recorded.metrics["rmse_high"] == model.risk.high
assert recorded.tags["claim"] == model.risk.claim
os.remove("diabetes.surefit")
assert len(mlflow.pyfunc.load_model(logged.model_uri).predict(pd.read_csv("diabetes.csv"))) == 200
"""


@pytest.mark.skipif(find_spec("mlflow") is None, reason="mlflow is not installed")
def test_the_recipe_logs_a_model_that_predicts_alike(tmp_path):
    fitted("number").save(tmp_path / "diabetes.surefit")
    pl.DataFrame(table()).write_csv(tmp_path / "diabetes.csv")
    (recipe,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
    command = [sys.executable, "-c", f"import os\n{recipe}{CHECKS}"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | quiet, check=True)
