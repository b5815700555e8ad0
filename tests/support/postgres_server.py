"""A PostgreSQL server of the tests' own, which listens on a private socket only."""

import glob
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "pa55-w0rd"


@contextmanager
def running_postgres():
    """Gives a URL that psycopg and surefit both take. Skips where PostgreSQL is not installed."""
    pytest.importorskip("psycopg")
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]
    if os.name != "posix" or not any(found):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(next(filter(None, found))).resolve().parent
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, capture_output=True, cwd=folder, user=user)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        login = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-c listen_addresses='' -k {folder} -c fsync=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            yield f"postgresql://tester:{PASSWORD}@/postgres?host={quote(folder)}"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
