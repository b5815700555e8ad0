import dataclasses
import hashlib
import pickle
import zipfile

import numpy as np
import pytest
from fault_disk import files_limited_to
from fault_files import members_of, parts, rezipped
from fault_injection import table

import surefit
from surefit._models.predictors import Calibrate, Chain
from surefit._record import model_file

TABLE = table()


@pytest.fixture(scope="module")
def model():
    return surefit.fit(TABLE, "y", methods=["lightgbm"], trials=1, folds=2, jobs=1)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.surefit")
    return tmp_path / "model.surefit"


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(surefit.SurefitError) as caught:
        surefit.load(path)
    assert path.name in str(caught.value)
    return str(caught.value)


def test_a_loaded_model_is_the_saved_one(model, path):
    loaded = surefit.load(path)
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert loaded.to_dict() == model.to_dict()


def test_the_checksums_are_those_of_sha256sum(path):
    with zipfile.ZipFile(path) as archive:
        listed = dict(
            line.split()[::-1] for line in archive.read("SHA256SUMS").decode().splitlines()
        )
        others = [name for name in archive.namelist() if name != "SHA256SUMS"]
        assert listed == {name: hashlib.sha256(archive.read(name)).hexdigest() for name in others}


def test_a_full_disk_leaves_the_previous_model(model, path):
    before = path.read_bytes()
    with pytest.raises(surefit.SurefitError, match="Free some space"), files_limited_to(2000):
        model.save(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


@pytest.mark.parametrize("kept", [0, 2, 100, -1000, -1])
def test_a_file_cut_short(path, kept):
    assert "cut short" in refusal(path, path.read_bytes()[:kept])


def test_an_edited_risk(path):
    manifest, members = members_of(path)
    parts(manifest, "risk")[0]["estimate"] = 0.0
    content = rezipped(manifest, members, new_checksums=False)
    assert "manifest.json fails its checksum" in refusal(path, content)


def test_an_altered_member(path):
    manifest, members = members_of(path)
    members["arrays.bin"] = members["arrays.bin"][::-1]
    content = rezipped(manifest, members, new_checksums=False)
    assert "arrays.bin fails its checksum" in refusal(path, content)


def test_a_newer_format_is_named_before_anything_else_is_judged(path):
    manifest = {"format": "surefit model", "format_version": 99, "surefit_version": "7.0"}
    message = refusal(path, rezipped(manifest, {}, new_checksums=False))
    assert "newer format (version 99, from surefit 7.0)" in message


def test_a_part_from_a_later_version(path):
    manifest, members = members_of(path)
    parts(manifest, "boosted_trees")[0]["$type"] = "oracle"
    message = refusal(path, rezipped(manifest, members))
    assert '"oracle"' in message
    assert "Upgrade" in message


def test_what_is_no_model(path):
    with zipfile.ZipFile(path, "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    other_zips = path.read_bytes(), rezipped({"name": "add-on"}, {}, new_checksums=False)
    for content in (*other_zips, b"a,b\n1,2\n", pickle.dumps(print)):
        assert "is not a surefit model file" in refusal(path, content)


@pytest.mark.parametrize(("name", "message"), [("absent", "no model file"), ("", "directory")])
def test_what_is_no_file(tmp_path, name, message):
    with pytest.raises(surefit.SurefitError, match=message):
        surefit.load(tmp_path / name)


@pytest.mark.parametrize(
    "change", [{"offset": -16}, {"shape": [2**30, 2**30]}, {"dtype": "object"}, {"shape": [-1]}]
)
def test_an_array_described_wrongly(path, change):
    manifest, members = members_of(path)
    next(entry for entry in manifest["blobs"] if "dtype" in entry).update(change)
    assert "an array" in refusal(path, rezipped(manifest, members))


def test_a_number_read_as_a_category(path):
    manifest, members = members_of(path)
    manifest["content"]["columns"][2].update(kind="number", levels=[])
    assert "do not fit together" in refusal(path, rezipped(manifest, members))


def test_a_baseline_for_other_classes(path):
    manifest, members = members_of(path)
    manifest["blobs"][manifest["content"]["baseline_outputs"]["$blob"]]["shape"] = [0]
    assert "baseline" in refusal(path, rezipped(manifest, members))


def test_a_member_that_claims_to_be_huge(path):
    content = bytearray(path.read_bytes())
    size_field = content.rindex(b"PK\x01\x02") + 24
    content[size_field : size_field + 4] = b"\xf0\xff\xff\xff"
    assert "impossible sizes" in refusal(path, content)


def test_a_damaged_booster_beneath_true_checksums(path):
    manifest, members = members_of(path)
    parts(manifest, "tree_splits")[0]["width"] = 0
    assert "feature is out of range" in refusal(path, rezipped(manifest, members))


@pytest.mark.parametrize("position", [-1, 70])
@pytest.mark.parametrize(("tag", "name"), [("framing", "positive"), ("search_log", "simpler")])
def test_a_position_that_is_not_there(path, tag, name, position):
    manifest, members = members_of(path)
    (part,) = parts(manifest, tag)
    part[name] = position
    assert "is damaged" in refusal(path, rezipped(manifest, members))


def test_an_array_with_a_stray_axis(path):
    run = model_file.read_model(path)
    offsets = np.zeros((2, 1))
    damaged = dataclasses.replace(run, predictor=Chain(run.predictor, Calibrate(1.0, offsets)))
    model_file.write_model(damaged, path)
    assert "is damaged" in refusal(path, path.read_bytes())


@pytest.mark.parametrize(("tag", "name"), [("run", "columns"), ("target", "classes")])
def test_parts_that_are_sound_alone_and_do_not_fit_each_other(path, tag, name):
    manifest, members = members_of(path)
    (part,) = parts(manifest, tag)
    part[name] = part[name][:1] if tag == "run" else [*part[name], "maybe"]
    assert "is damaged" in refusal(path, rezipped(manifest, members))
