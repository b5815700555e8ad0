"""import-linter sees import statements. These tests see what is imported by name as well."""

import re
import subprocess
import sys
from pathlib import Path

import surefit

STORED = Path(__file__).with_name("stored")
TRAINING_CODE = re.compile(
    r"surefit\.(_pipeline|_search|_execution|_comparison|_features\.fitting"
    r"|_models\.(base|registry|\w+\.(methods|solvers|estimators)))\b"
)
PREDICT = """
import json, pathlib, sys, surefit
for path in pathlib.Path(sys.argv[1]).glob("format-*/*.surefit"):
    rows = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))["rows"]
    surefit.load(path).predict(rows)
print(*sys.modules)
"""
REGISTER = """
from surefit._models.catalogue import register_parts
from surefit._storage.codec import _CLASSES
register_parts()
print(*_CLASSES)
"""


def printed(script):
    command = [sys.executable, "-c", script, STORED]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def test_loading_and_predicting_import_no_training_code():
    modules = printed(PREDICT)
    assert "surefit._models.kernel.predictors" in modules
    assert not [name for name in modules if TRAINING_CODE.match(name)]
    assert not {"sklearn", "loky", "matplotlib"} & set(modules)


def test_every_stored_feature_and_predictor_is_registered():
    package = Path(surefit.__file__).parent
    files = [*package.glob("_features/*.py"), *package.glob("_models/*/**/*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    tags = set(re.findall(r'@storable\(\s*"(.*?)"', source))
    assert tags and tags <= set(printed(REGISTER))
