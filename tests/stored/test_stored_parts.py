"""Every kind of part that a release could write is still read, even if no stored file has one.

To record a release's parts, run this file with that release installed.
"""

import dataclasses
import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest

import surefit
from surefit._migrations import register_migrations
from surefit._models.catalogue import register_parts
from surefit._storage import codec

RECORDS = Path(__file__).with_name("parts")


def register_every_part():
    """As opening a model file or a checkpoint does."""
    import_module("surefit._record.model_file")
    import_module("surefit._execution.journal")
    register_parts()
    register_migrations()


def is_read(tag, fields):
    builder = (codec._CLASSES | codec._MIGRATIONS).get(tag)
    try:
        inspect.signature(builder).bind(**dict.fromkeys(fields))
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_each_tag_is_known_and_takes_the_fields_that_it_had(release):
    register_every_part()
    parts = json.loads((RECORDS / f"{release}.json").read_text(encoding="utf-8"))
    assert parts and [tag for tag, fields in parts.items() if not is_read(tag, fields)] == []


def test_a_lost_tag_a_lost_field_and_a_new_field_without_a_default_are_noticed():
    register_every_part()
    assert is_read("chain", ["first", "then"])
    assert not is_read("no_such_tag", [])
    assert not is_read("chain", ["first", "then", "lost"])
    assert not is_read("chain", ["first"])


if __name__ == "__main__":
    register_every_part()
    lines = [
        f"{json.dumps(tag)}: {json.dumps([field.name for field in dataclasses.fields(part)])}"
        for tag, part in sorted(codec._CLASSES.items())
    ]
    record = RECORDS / f"{surefit.__version__}.json"
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
