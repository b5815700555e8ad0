"""What tests/stored does not show of format 1's trees: damage, explanations and imports."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fault_files import members_of, rezipped

import surefit

STORED = Path(__file__).parents[1] / "stored" / "format-1"
BOOSTERS = ["lightgbm", "xgboost", "catboost"]
PREDICT = """
import json, pathlib, sys
sys.modules.update(lightgbm=None, xgboost=None, catboost=None, sklearn=None)
import surefit
for path in map(pathlib.Path, sys.argv[2:]):
    rows = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))["rows"]
    old = surefit.load(path)
    old.save(sys.argv[1])
    assert (surefit.load(sys.argv[1]).predict(rows) == old.predict(rows)).all()
"""


def test_old_and_new_files_predict_with_no_training_library(tmp_path):
    paths = [STORED / f"{name}.surefit" for name in (*BOOSTERS, "adaboost", "forest", "tree")]
    subprocess.run([sys.executable, "-c", PREDICT, tmp_path / "new.surefit", *paths], check=True)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_an_old_boosters_contributions_add_up(name):
    expected = json.loads((STORED / f"{name}.json").read_text(encoding="utf-8"))
    model = surefit.load(STORED / f"{name}.surefit")
    parts = model.explain(expected["rows"]).filter(row=0)
    total = parts["base"][0] + parts["contribution"].sum()
    predicted = np.ravel(expected.get("predict_proba", expected["predict"])[0])
    assert np.isclose(total, predicted).any()


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"left_child=-?\d+", b"left_child=0"),
        (rb"left_child=-?\d+", b"left_child=99"),
        (rb"right_child=-?\d+", b"right_child=-99"),
        (rb"split_feature=\d+", b"split_feature=256"),
        (rb"num_leaves=\d+", b"num_leaves=999999999999"),
        (rb"leaf_value=\S+", b"leaf_value=1e999"),
        (rb"leaf_value=\S+", b"leaf_value="),
        (rb"num_tree_per_iteration=\d+", b"num_tree_per_iteration=99999999999"),
        (rb"max_feature_idx=\d+", b"max_feature_idx=999999999"),
        (rb"(?s)internal_count=.*", b""),
    ],
)
def test_damaged_text_is_refused(pattern, replacement, tmp_path):
    manifest, members = members_of(STORED / "lightgbm.surefit")
    name = next(name for name in members if name.startswith("bytes/"))
    members[name], changes = re.subn(pattern, replacement, members[name], count=1)
    assert changes == 1
    (tmp_path / "model.surefit").write_bytes(rezipped(manifest, members))
    with pytest.raises(surefit.SurefitError, match="is damaged"):
        surefit.load(tmp_path / "model.surefit")
