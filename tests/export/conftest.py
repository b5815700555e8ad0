import pytest
from postgres_server import running_postgres

_NEEDS = {"onnx": "onnxruntime", "duckdb": "duckdb", "postgres": "psycopg", "sqlite": "sqlite3"}


@pytest.fixture(params=list(_NEEDS))
def target(request):
    pytest.importorskip(_NEEDS[request.param])
    return request.param


@pytest.fixture(params=list(_NEEDS)[1:])
def dialect(request):
    pytest.importorskip(_NEEDS[request.param])
    return request.param


@pytest.fixture(scope="package")
def postgres_url():
    with running_postgres() as url:
        yield url


@pytest.fixture
def postgres(request):
    """The server's URL, in a test whose parameter asks for PostgreSQL."""
    is_needed = "postgres" in request.node.callspec.params.values()
    return request.getfixturevalue("postgres_url") if is_needed else None
