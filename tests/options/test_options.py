import dataclasses
import datetime
from pathlib import Path

import pytest

from surefit._options.converters import TimeSpan
from surefit._pipeline.config import GROUPS, parse_config

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize(
    ("name", "flag", "value"),
    [
        ("budget", "90s", 90),
        ("budget", "5m", 300),
        ("budget", "1.5h", datetime.timedelta(minutes=90)),
        ("latency", "5ms", 0.005),
        ("trials", "3", 3),
        ("test", "0.25", 0.25),
        ("jobs", "-1", None),
        ("exclude", "knn, mlp", ["knn", "mlp"]),
        ("methods", "knn,mlp", {"knn": {}, "mlp": None}),
        ("methods", '{"knn": {"k": [1, 2]}}', {"knn": {"k": range(1, 3)}}),
        ("threshold", '{"sensitivity": 0.9}', {"sensitivity": 0.9}),
        ("monotone", '{"age": -1}', {"age": -1}),
    ],
)
def test_a_flags_text_means_what_the_python_value_does(name, flag, value):
    from_flag, from_python = (
        dataclasses.replace(parse_config({name: each}), given={}) for each in (flag, value)
    )
    assert from_flag == from_python


def test_a_gap_with_a_unit_is_in_days():
    assert parse_config({"order_by": "t", "gap": "36h"}).validation.gap == TimeSpan(1.5)


def test_costs_may_come_from_a_file(tmp_path):
    (path := tmp_path / "costs.json").write_text('{"bad": {"good": 5}, "good": 1}')
    assert parse_config({"costs": str(path)}).problem.costs == {"bad": {"good": 5}, "good": 1}


def test_the_manual_has_every_option():
    pages = ("options", "reading", "columns", "neural")
    manual = "".join((DOCS / f"{page}.md").read_text(encoding="utf-8") for page in pages)
    names = [field.name for group in GROUPS for field in dataclasses.fields(group)]
    assert [name for name in names if f"`{name}" not in manual] == []
