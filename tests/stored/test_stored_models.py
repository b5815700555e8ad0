"""Model files written by each format version still open, and predict what they did then.

A folder's files are never rewritten once released. This test needs only the installed package.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import surefit

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.surefit"))
OTHER_KINDS = sorted(HERE.glob("format-*/other-kinds/*.surefit"))


def test_there_are_models():
    assert len(MODELS) > 10 and len(OTHER_KINDS) > 5


@pytest.mark.parametrize("path", OTHER_KINDS, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_other_kinds_of_result_answer_as_they_did(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    result = surefit.load(path)
    for call, answer in expected["answers"].items():
        found = np.asarray(getattr(result, call)(expected["rows"])).tolist()
        assert np.ravel(np.array(found, object)).tolist() == pytest.approx(
            np.ravel(np.array(answer, object)).tolist(), abs=1e-6
        )


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_opens_and_predicts_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    model, rows = surefit.load(path), expected["rows"]
    if model.classes:
        assert model.predict(rows).tolist() == expected["predict"]
        assert model.predict_set(rows, 0.8).tolist() == expected["predict_set"]
        np.testing.assert_allclose(model.predict_proba(rows), expected["predict_proba"], atol=1e-7)
    else:
        np.testing.assert_allclose(model.predict(rows), expected["predict"], atol=1e-6)
        intervals = model.predict_interval(rows, 0.8)
        np.testing.assert_allclose(intervals, expected["predict_interval"], atol=1e-6)
    assert expected["risk"].items() <= model.risk.to_dict().items()
    assert model.target in str(model)
