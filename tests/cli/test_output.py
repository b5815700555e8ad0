"""A standard output that is full, closed, or read by nobody."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a shell")


def run(words, redirection="", **streams):
    command = ["sh", "-c", f'"$0" -m surefit {words} {redirection}', sys.executable]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **streams)


@pytest.mark.parametrize("words", ["--version", "methods"])
@pytest.mark.parametrize(
    ("redirection", "reason"), [(">/dev/full", "No space left on device"), (">&-", "it is closed")]
)
def test_output_that_cannot_be_written_gives_one_message(words, redirection, reason):
    done = run(words, redirection)
    assert done.stderr == f"Error: Cannot write the output: {reason}. Send it to another place.\n"
    assert done.returncode == 2


@pytest.mark.parametrize("words", ["--help", "methods"])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(words, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
