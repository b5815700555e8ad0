import os
import subprocess
import sys

import pytest
from fault_disk import files_limited_to

from surefit import SurefitError
from surefit._utils import files
from surefit._utils.files import atomic_write, check_writable

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs the files of Unix")


@pytest.fixture(params=["nameless draft", "named draft"])
def old(request, tmp_path, monkeypatch):
    if request.param == "named draft":
        monkeypatch.setattr(files, "_open_nameless", lambda folder: None)
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@on_unix
def test_the_new_file_appears_whole_with_the_old_permissions(old):
    old.chmod(0o640)
    with atomic_write(old) as file:
        file.write(b"new")
        file.close()
        assert old.read_bytes() == b"old"
    assert contents(old.parent) == {"file": b"new"}
    assert old.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("size", [200, 200_000])
def test_a_full_disk_leaves_the_old_file(old, size):
    with (
        pytest.raises(SurefitError, match="Free some space"),
        files_limited_to(100),
        atomic_write(old) as file,
    ):
        file.write(bytes(size))
    assert contents(old.parent) == {"file": b"old"}


def test_an_interruption_leaves_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert contents(old.parent) == {"file": b"old"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_killed_writer_leaves_nothing_behind(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    script = (
        "import os; from surefit._utils.files import atomic_write\n"
        "with atomic_write('file') as file: file.write(bytes(99999)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert contents(tmp_path) == {"file": b"old"}


@on_unix
def test_a_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@on_unix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(tmp_path / "pipe") as file:
        file.write(b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_checking_changes_nothing(old):
    check_writable(old)
    check_writable(old.with_name("new"))
    assert contents(old.parent) == {"file": b"old"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "it is a folder"),
        ("new/", "it is a folder"),
        ("absent/file", "does not exist"),
        pytest.param("x" * 300, "too long", marks=on_unix),
    ],
    ids=["folder", "slash", "absent", "long"],
)
def test_a_bad_path_is_explained(tmp_path, name, message):
    with pytest.raises(SurefitError, match=message):
        check_writable(f"{tmp_path}/{name}")
