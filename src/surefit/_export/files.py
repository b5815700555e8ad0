"""Writing a model in the format that a file's ending names."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from surefit._export.dialects import DIALECTS
from surefit._export.program import lower_runs
from surefit._record.run import Run
from surefit._utils.errors import SurefitError, did_you_mean, install_hint, quoted
from surefit._utils.files import atomic_write, check_writable

# The library that writes each.
_FORMATS = {".onnx": "onnx", ".sql": "sqlglot"}


def export_model(
    runs: Sequence[Run],
    path: str | os.PathLike[str],
    level: float,
    dialect: str | None,
    table: str | None,
    schema: str | None,
    keep: str | Sequence[str],
) -> None:
    check_writable(path)
    ending = Path(path).suffix.lower()
    if ending not in _FORMATS:
        raise SurefitError(f'"{path}" names no format. End it in .onnx or .sql.')
    if find_spec(_FORMATS[ending]) is None:
        raise SurefitError(f'Exporting needs "{_FORMATS[ending]}". {install_hint("export")}')
    if not runs[0].columns:
        raise SurefitError("This model reads no column, so there is nothing to export.")
    if ending == ".sql":
        names = [*([] if schema is None else [schema]), "data" if table is None else table]
        content = _sql(runs, level, dialect or "duckdb", names, keep)
    else:
        given = {"dialect": dialect, "table": table, "schema": schema, "keep": keep or None}
        if unused := [name for name, value in given.items() if value is not None]:
            raise SurefitError(f"Only a .sql file takes {quoted(unused)}. Leave that out.")
        from surefit._export.onnx_writer import onnx_bytes

        content = onnx_bytes(lower_runs(runs, level))
    with atomic_write(path) as file:
        file.write(content)


def _sql(
    runs: Sequence[Run], level: float, dialect: str, table: list[str], keep: str | Sequence[str]
) -> bytes:
    from surefit._export.sql_writer import select_text

    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise SurefitError(f'There is no dialect "{dialect}". {did_you_mean(dialect, DIALECTS)}')
    kept = list(keep) if isinstance(keep, list | tuple) else [keep]
    names = [name for name in kept if isinstance(name, str)]
    if len(names) < len(kept) or not all(isinstance(name, str) for name in table):
        raise SurefitError("Give `table`, `schema` and `keep` as names, such as keep=['id'].")
    program = lower_runs(runs, level)
    return select_text(program, DIALECTS[dialect], table, list(dict.fromkeys(names))).encode()
