"""Fuzz the sniffer or the ARFF parser. Needs `pip install atheris`.

    python tests/fuzz/fuzz_tables.py sniffer FOLDER -max_total_time=600 -rss_limit_mb=2000
    python tests/fuzz/fuzz_tables.py arff FOLDER -max_total_time=600 -rss_limit_mb=2000

Any bytes must give a table or a SurefitError, and a table must give the same rows when it is read
again for prediction. An input that breaks this is saved in FOLDER/finds, one for each fault.
"""

import contextlib
import io
import sys
import traceback
import warnings
from pathlib import Path

SEEDS = {
    "sniffer": [
        b"a,b,c\n1,2.5,x\n3,4.5,y\n5,NA,x\n",
        b'Report\n\nsold;price;ok\n31.01.2024;"1.234,5 \x80";ja\n01.02.2024;7;nein\nTotal;9;\n',
        b'sep=|\r\nid|note\r\n007|"two\r\nlines"\r\n008|5" nail\r\n',
        b"1 2.5 a\n2 3.5 b\n3 4.5 a\n",
        b"# today\nw\tt\tp\nkg\t\t%\n(1,200)\t1/2/24 1:05 pm\t5%\n$3\t2024-01-31T10:00Z\tinf\n",
        b"t,d,b\n10:30,3 Jan 2024,TRUE\n11:45:10,20240105,false\n,,\n```\n",
        "é,ß\n1,Köln\n2,Łódź\n".encode("utf-16"),
        b'{"a": 1, "b": {"c": "x"}}\n{"a": 2.5, "b": null, "d": [1]}\n',
    ],
    "arff": [
        b"% c\n@relation r\n@attribute a real\n@attribute 'b c' {x,'y z'}\n@data\n1,x\n?,'y z'\n",
        b"@RELATION r\n@ATTRIBUTE a REAL\n@ATTRIBUTE b {0,1}\n@DATA\n{0 1.5}\n{1 1},{2}\n{}\n",
        b'@relation r\n@attribute d date "yyyy-MM-dd"\n@attribute s string\n@data\n'
        b"\"2024-01-31\",'it\\'s' % note\n2024-02-01 b\n",
    ],
}


def check(data: bytes) -> None:
    import numpy as np

    from surefit._schema.encoding import to_rows
    from surefit._schema.kinds import infer_columns
    from surefit._schema.new_rows import read_rows
    from surefit._schema.table import load_table
    from surefit._utils.errors import SurefitError

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            table = load_table(io.BytesIO(data))
        except SurefitError:
            return
        columns, _ = infer_columns(table, table.frame.columns, None)
        rows = to_rows(table, columns)
        again = read_rows(table.frame, columns).rows
        assert np.array_equal(rows.values, again.values, equal_nan=True)
        with contextlib.suppress(SurefitError):
            read_rows(io.BytesIO(data), columns)


def main() -> None:
    import atheris

    with atheris.instrument_imports(include=["surefit"]):
        import surefit._schema.kinds  # noqa: F401

    parser, folder = sys.argv[1], Path(sys.argv[2])
    corpus, finds = folder / parser, folder / "finds"
    for made in (corpus, finds):
        made.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(SEEDS[parser]):
        (corpus / f"seed-{i}").write_bytes(seed)

    def run(data: bytes) -> None:
        data = data if parser == "sniffer" else b"@relation r\n" + data
        try:
            check(data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in polars is not an Exception.
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            find = finds / f"{Path(last.filename).stem}-{last.lineno}-{type(error).__name__}"
            if not find.exists() or len(data) < find.stat().st_size:
                find.write_bytes(data)

    flags = ["-max_len=600", "-timeout=60", f"-artifact_prefix={finds}/", *sys.argv[3:]]
    atheris.Setup([sys.argv[0], str(corpus), *flags], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
