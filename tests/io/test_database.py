import datetime
import sqlite3
import sys
import traceback
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from postgres_server import PASSWORD, running_postgres
from table_samples import warned

import surefit
from surefit import SurefitError
from surefit._io import database
from surefit.cli.main import main

ODD = """a"b'; DROP TABLE sales; -- 5% :x"""
SALES = [(i / 4, "ab"[i % 2], 3 * i + i % 2) for i in range(60)]
SCRIPT = [
    "CREATE TABLE kinds (price DECIMAL(9, 2), seen TIMESTAMPTZ, d DATE, n NUMERIC(18), note TEXT)",
    """INSERT INTO kinds VALUES (NULL, NULL, NULL, NULL, NULL),
        (1.23, '2024-01-31 10:00:00+02:00', '2024-01-31', 9007199254740993, '100% :sure')""",
    "CREATE TABLE sales (x DOUBLE PRECISION, kind TEXT, y INTEGER)",
    f"INSERT INTO sales VALUES {str(SALES)[1:-1]}",
    """CREATE TABLE "{}" AS SELECT 7 AS n""".format(ODD.replace('"', '""')),
    """CREATE TABLE "a.b" AS SELECT 8 AS n""",
]


def filled(connection):
    with closing(connection):
        for statement in SCRIPT:
            connection.execute(statement)
        connection.commit()


@pytest.fixture(scope="module")
def postgresql():
    with running_postgres() as url:
        filled(pytest.importorskip("psycopg").connect(url))
        yield url


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def url(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    path = tmp_path_factory.mktemp("database") / "my shop #1.db"
    if request.param == "duckdb":
        pytest.importorskip("duckdb_engine")
    filled((sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")).connect(path))
    return f"{request.param}:///{path}"


@pytest.mark.parametrize("chunk", [1, 100])
def test_decimals_zones_and_nulls(url, monkeypatch, chunk):
    monkeypatch.setattr(database, "_CHUNK_CELLS", chunk)
    moment = datetime.datetime(2024, 1, 31, 8)
    assert surefit.read(url, table="kinds").rows() == [
        (None,) * 5,
        (1.23, moment, moment.date(), 9007199254740993, "100% :sure"),
    ]


def test_queries(url):
    query = "SELECT n, n FROM kinds WHERE note LIKE '100% :sure' -- the one\n;"
    assert warned(surefit.read, url, query=query)[0].shape == (1, 2)
    ordered = surefit.read(url, query="WITH s AS (SELECT y FROM sales) SELECT * FROM s ORDER BY -y")
    assert ordered["y"].to_list() == [y for *_, y in reversed(SALES)]
    empty = surefit.read(url, query="SELECT x, y FROM sales WHERE y < 0")
    assert (empty.columns, empty.height) == (["x", "y"], 0)


def test_a_tables_name_stays_a_name(url):
    assert surefit.read(url, table=ODD).item() == 7
    assert surefit.read(url, table="a.b").item() == 8
    schema = "public" if url.startswith("postgresql") else "main"
    assert surefit.read(url, table=f"{schema}.sales").rows() == SALES
    with pytest.raises(SurefitError, match="failed"):
        surefit.read(url, table='sales" WHERE 1 = 1 --')


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales RETURNING *",
        "SELECT 1; DELETE FROM sales",
        "SELECT 1) AS a; COMMIT; DELETE FROM sales; SELECT * FROM (SELECT 1",
    ],
)
def test_reading_changes_nothing(url, query):
    with pytest.raises(SurefitError, match="one SELECT"):
        surefit.read(url, query=query)
    assert surefit.read(url, table="sales").height == len(SALES)


def test_a_function_cannot_write_either(postgresql):
    with pytest.importorskip("psycopg").connect(postgresql) as connection:
        connection.execute("CREATE SEQUENCE counter")
    with pytest.raises(SurefitError, match="read-only"):
        surefit.read(postgresql, query="SELECT nextval('counter')")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_reading_creates_nothing(tmp_path, engine):
    with pytest.raises(SurefitError, match="does not exist"):
        surefit.read(f"{engine}:///{tmp_path}/new.db", table="sales")
    assert not list(tmp_path.iterdir())


def test_no_message_shows_a_password(postgresql):
    in_query = postgresql.replace(f":{PASSWORD}", "") + f"&password={PASSWORD}"
    assert surefit.read(in_query, table="sales").height == len(SALES)
    for source, options in [
        (postgresql, {}),
        (postgresql, {"table": "absent"}),
        (in_query, {"query": f"SELECT '{PASSWORD}'::int"}),
        (in_query + "x", {"table": "sales"}),
        (postgresql.replace("tester:", "tester:x@"), {"table": "sales"}),
        (postgresql.replace("postgresql", "mysql"), {"table": "sales"}),
        (postgresql.replace("://", ":/"), {"table": "sales"}),
        (postgresql.replace("://", ":/"), {}),
        (f"postgresql://tester:{PASSWORD}", {"table": "sales"}),
    ]:
        with pytest.raises(SurefitError) as caught:
            surefit.read(source, **options)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_the_commands_read_a_database_and_keep_no_password(postgresql, tmp_path, monkeypatch):
    def run(*arguments):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0 and PASSWORD not in result.output, result.output

    monkeypatch.chdir(tmp_path)
    url = f"{postgresql}&password={PASSWORD}"
    sales = pl.DataFrame(SALES, schema=["x", "kind", "y"], orient="row")
    sales.with_columns(pl.col("x") + 0.1).write_csv("sales.csv")
    quick = ["--target", "y", "--methods", "linear", "--trials", "1", "--jobs", "1"]
    query = f"SELECT * FROM sales WHERE kind <> '{PASSWORD}'"
    run("fit", url, "--query", query, *quick, "--checkpoint", "a")
    run("fit", "sales.csv", "--test", url, "--table", "sales", *quick, "--checkpoint", "b")
    run("report", "sales.surefit", "-o", "report.html")
    run("evaluate", "model.surefit", url, "--query", query)
    run("predict", "model.surefit", url, "--table", "sales", "-o", "out.csv")
    expected = surefit.load("model.surefit").predict(sales)
    np.testing.assert_allclose(pl.read_csv("out.csv").to_series(), expected)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert PASSWORD.encode() not in content, path


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(surefit.SurefitError, match='Install the "database" extra'):
        surefit.read("sqlite:///shop.db", table="sales")
