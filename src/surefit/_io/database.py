"""Reading a table or a query's result from PostgreSQL, SQLite or DuckDB, through SQLAlchemy."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from surefit._io.chunks import Chunks
from surefit._io.frames import from_rows
from surefit._io.read_log import ReadLog
from surefit._options.groups import ReadOptions
from surefit._utils.errors import SurefitError, install_hint

URL_HINT = "Give postgresql://USER:PASSWORD@HOST/NAME, sqlite:///PATH or duckdb:///PATH."
_NO_EXTRA = f"Reading a database needs SQLAlchemy and a driver. {install_hint('database')}"
_CHUNK_CELLS = 500_000
# An "@" in a password would make the rest of it pass for the host, which messages name.
_STRAY_AT = re.compile(r"@.*@|[?&]\w+=.*@")


def is_url(source: Any) -> bool:
    """Such a source may hold a password, so it is never shown or stored."""
    return isinstance(source, str) and "://" in source and "\n" not in source.strip()


def database_file(source: Any) -> str | None:
    """The path in the URL of a database that is a file."""
    found = is_url(source) and re.match(r"(?:sqlite|duckdb)(?:\+\w+)?:///([^?]+)", source.strip())
    return os.path.expanduser(found[1]) if found else None


@contextmanager
def open_database(source: str, reading: ReadOptions, read_log: ReadLog) -> Iterator[Chunks]:
    if not (database_file(source) or re.match(r"\s*postgres(ql)?(\+\w+)?://", source)):
        raise SurefitError(
            f"This address is not a database that surefit reads. {URL_HINT} Download a file first."
        )
    if (reading.query is None) == (reading.table is None):
        raise SurefitError("Say what to read from the database: set either `table` or `query`.")
    try:
        import sqlalchemy as sa
    except ImportError:
        raise SurefitError(_NO_EXTRA) from None

    url, settings = _read_only(sa, source.strip())
    secrets = [url.password, *(v for k, v in url.query.items() if "password" in k.lower())]
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, **settings)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise SurefitError(_NO_EXTRA) from None
    try:
        with engine.connect() as connection:
            statement = _statement(sa.inspect(connection), reading)
            # Without parameters, "%" and ":name" in a query are left as they are.
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(statement, execution_options=options) as result:
                yield Chunks(_frames(result, read_log), typed=True)
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        for secret in filter(None, secrets):
            cause = cause.replace(str(secret), "***")
        raise SurefitError(
            f"Reading {read_log.name} failed: {cause.rstrip('.!')}. Check the URL, and that "
            "`table` is a table's name or `query` is one SELECT."
        ) from None


def _read_only(sa: Any, source: str) -> tuple[Any, dict[str, Any]]:
    """The URL and the engine's settings under which nothing can be created or changed."""
    if path := database_file(source):
        if not os.path.isfile(path):
            raise SurefitError(
                f"The database {path} does not exist. A path from the root follows four slashes."
            )
        if source.startswith("sqlite"):
            uri, query = Path(path).absolute().as_uri(), {"mode": "ro", "uri": "true"}
            return sa.URL.create("sqlite", database=uri, query=query), {}
        settings = {"read_only": True, "config": {"autoinstall_known_extensions": False}}
        return sa.URL.create("duckdb", database=os.path.abspath(path)), {"connect_args": settings}
    if _STRAY_AT.search(source):
        raise SurefitError('In a URL, write an "@" that is part of a name or password as %40.')
    try:
        url = sa.make_url(source).set(drivername="postgresql+psycopg")
    except (ValueError, sa.exc.ArgumentError):
        raise SurefitError(f"The database's URL could not be understood. {URL_HINT}") from None
    return url, {"execution_options": {"postgresql_readonly": True}}


def _statement(inspector: Any, reading: ReadOptions) -> str:
    if reading.table is None:
        # Inside brackets, only a query can run.
        return f"SELECT * FROM (\n{(reading.query or '').strip().rstrip(';')}\n) AS result"
    is_in_schema = "." in reading.table and not inspector.has_table(reading.table)
    parts = reading.table.split(".", 1) if is_in_schema else [reading.table]
    return "SELECT * FROM " + ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _frames(result: Any, read_log: ReadLog) -> Iterator[pl.DataFrame]:
    """At least one, so that an empty result still has its columns."""
    names = list(result.keys())
    count = size = 1 + _CHUNK_CELLS // max(len(names), 1)
    while count == size:
        count = len(rows := result.fetchmany(size))
        yield from_rows(rows, names, read_log)
