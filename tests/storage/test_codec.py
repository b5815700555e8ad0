import io
import json
import math
import pickle
import zipfile
from dataclasses import field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pytest

from surefit._storage.archive import Archive, write_archive
from surefit._storage.codec import (
    DamagedError,
    UnknownPartError,
    decode,
    digest,
    encode,
    migration,
    require,
    storable,
)
from surefit._utils.arrays import Floats, Ints


@storable("test_part")
class Part:
    values: Floats
    picks: Ints
    kind: Literal["a", "b"] = "a"
    scale: float | None = None
    pair: tuple[int, str] = (0, "")
    parts: tuple["Part", ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def picked(self):
        return self.values[self.picks]

    def check(self):
        require(self.picks.max() < len(self.values), "a pick is out of range")


def part(**fields):
    return Part(np.array([1.5, 2.5]), np.array([1]), **fields)


def packed(value, **header):
    file = io.BytesIO()
    write_archive(file, header, value, compress=True)
    return file.getvalue()


def unpacked(content):
    archive = Archive(io.BytesIO(content))
    manifest = archive.manifest()
    return decode(manifest["content"], archive.blobs(manifest))


ARRAYS = [
    np.arange(6, dtype=np.int8).reshape(2, 3),
    np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    np.arange(10, dtype=np.float32)[::3],
    np.arange(3, dtype=">u4"),
    np.array([np.nan, -np.inf, -0.0], dtype=np.float16),
    np.array([True, False]),
    np.array(7.0),
    np.empty((0, 4)),
    np.array(["é", None], dtype=object),
]


@pytest.mark.parametrize("array", ARRAYS, ids=range(len(ARRAYS)))
def test_arrays_come_back_as_they_were(array):
    _, back = unpacked(packed((np.zeros(3, np.uint8), array)))
    np.testing.assert_array_equal(back, array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert back.flags.aligned
    assert back.flags.f_contiguous or not array.flags.f_contiguous


def test_other_values_come_back_as_they_were():
    value = {"$type": (None, True, 2**70, 0.1, -math.inf, "\ud800", b"", b"\0\xff"), "": {}}
    assert unpacked(packed(value)) == value


def test_what_is_shared_is_stored_once_and_stays_shared():
    shared = part()
    whole = Part(shared.values, shared.picks, parts=(shared,) * 50)
    tree, blobs = encode(whole)
    assert (len(blobs), json.dumps(tree).count("test_part")) == (2, 2)
    back = unpacked(packed(whole))
    assert back.parts[0] is back.parts[49]
    assert back.values is back.parts[0].values


def test_caches_do_not_travel():
    original = part()
    assert original.picked.tolist() == [2.5]
    assert vars(pickle.loads(pickle.dumps(original))).keys() == vars(part()).keys()


def test_a_tag_has_one_owner():
    with pytest.raises(TypeError, match="already belongs"):
        storable("test_part")(type("Other", (), {}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "c"}, '"kind" of "test_part" has the wrong type'),
        ({"scale": "1"}, "wrong type"),
        ({"pair": [1.5, ""]}, "wrong type"),
        ({"pair": [1]}, "wrong type"),
        ({"parts": [1]}, "wrong type"),
        ({"extras": []}, "wrong type"),
        ({"values": [1.0]}, "wrong type"),
        ({"picks": {"$blob": 0}}, "wrong type"),
        ({"picks": {"$blob": -1}}, "not there"),
        ({"parts": [{"$same": 0}]}, "not there"),
        ({"scale": {"$float": "x"}}, "not there"),
        ({"picks": {"$blob": 2}}, "a pick is out of range"),
        ({"picks": {"$blob": 3}}, "do not fit together"),
    ],
)
def test_a_wrong_field_is_refused(change, message):
    tree, blobs = encode(part())
    with pytest.raises(DamagedError, match=message):
        decode({**tree, **change}, [*blobs, np.array([2]), np.array([], dtype=int)])


@pytest.mark.parametrize("change", [{"$type": "os.system"}, {"colour": 1}])
def test_an_unknown_part_is_refused(change):
    tree, blobs = encode(part())
    with pytest.raises(UnknownPartError):
        decode({**tree, **change}, blobs)


def test_equal_values_give_equal_bytes():
    assert packed(part()) == packed(part())
    dates = {member.date_time for member in zipfile.ZipFile(io.BytesIO(packed(part()))).filelist}
    assert dates == {(1980, 1, 1, 0, 0, 0)}


def test_no_cut_or_flipped_bit_is_misread():
    value = (np.arange(5.0), b"booster", "text")
    content = packed(value)
    refused = 0
    for position in range(len(content)):
        with pytest.raises(DamagedError):
            unpacked(content[:position])
        flipped = bytearray(content)
        flipped[position] ^= 1 << position % 8
        try:
            assert packed(unpacked(bytes(flipped))) == content
        except DamagedError:
            refused += 1
    # The rest are in dates, permissions and other parts of a zip that mean nothing here.
    assert refused > len(content) / 2


@migration("test_retired_part")
def retired_part(numbers: Floats, pick: int = 0):
    return Part(numbers, np.array([pick]))


def test_a_retired_tag_becomes_todays_object_and_is_judged_as_strictly():
    old = {"$type": "test_retired_part", "numbers": {"$blob": 0}}
    blobs = [np.array([1.5, 2.5])]
    first, again = decode([{**old, "pick": 1, "$id": 0}, {"$same": 0}], blobs)
    assert first is again
    assert first.picked.tolist() == [2.5]
    assert encode(decode(old, blobs))[0]["$type"] == "test_part"
    for change, message in [({"pick": 2}, "out of range"), ({"pick": "1"}, "wrong type")]:
        with pytest.raises(DamagedError, match=message):
            decode({**old, **change}, blobs)


def test_a_tag_is_either_in_use_or_retired():
    with pytest.raises(TypeError, match="still belongs"):
        migration("test_part")(retired_part)
    with pytest.raises(TypeError, match="retired"):
        storable("test_retired_part")(type("Other", (), {}))


def test_a_digest_tells_apart_all_that_is_stored():
    values = [part(), part(kind="b"), part(scale=1.0), b"a", b"a\0", np.zeros(2), np.zeros((1, 2))]
    values += [np.zeros(2, np.int64), np.array([0.0, 1]), Part(np.zeros(2), np.array([1]))]
    assert len(set(map(digest, values))) == len(values)
    assert digest(part()) == digest(unpacked(packed(part())))
