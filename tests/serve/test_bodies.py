import bz2
import gzip
import io
import json
import lzma
import warnings
import zipfile

import polars as pl
import pytest
from served_models import NAME, ROW, answer, client_of, fitted

import surefit
from surefit._serve.bodies import MOST_BYTES, MOST_EXPLAINED_ROWS, MOST_ROWS

CSV = {"Content-Type": "text/csv"}
TEXT = pl.DataFrame([ROW, ROW | {"size": 30.25}]).write_csv()


@pytest.fixture(scope="module")
def client():
    return client_of(fitted("number"))


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", data)
    return file.getvalue()


@pytest.mark.parametrize(
    "body",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n",
        TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace(",", "\t").replace("size", " Size"),
        "".join(f"id,{line}\n\n" for line in TEXT.splitlines()),
        gzip.compress(TEXT.encode(), mtime=0),
        json.dumps(
            {"rows": [ROW | {"extra": [1]}, {"SIZE": "30.25", NAME: ROW[NAME], "day": ROW["day"]}]}
        ),
    ],
    ids=["plain", "Windows", "semicolons", "tabs", "extra", "gzip", "JSON"],
)
def test_every_way_of_writing_rows_gives_one_answer(client, body):
    expected = answer(client.post("/predict", json={"rows": [ROW, ROW | {"size": 30.25}]}))
    assert answer(client.post("/predict", content=body)) == expected


def test_what_is_unknown_is_answered(client):
    rows = [ROW | {"size": cell} for cell in (50, None, "", "NA", float("nan"))]
    found = answer(client.post("/predict", content=json.dumps({"rows": rows})))["predictions"]
    assert found[0] != found[1] and found[1:] == [found[1]] * 4
    assert len(answer(client.post("/predict", content=TEXT + ",,\n,,\n"))["predictions"]) == 4


@pytest.mark.parametrize("path", ["/predict", "/explain"])
@pytest.mark.parametrize(
    ("row", "column"),
    [
        (ROW | {"size": "big"}, "size"),
        (ROW | {"size": "\ud83d"}, "size"),
        (ROW | {"size": float("inf")}, "size"),
        (ROW | {"size": 10**400}, "size"),
        (ROW | {"size": [1]}, "size"),
        (ROW | {NAME: {"a": 1}}, NAME),
        (ROW | {"day": "2024-02-31"}, "day"),
        ({"size": 1, NAME: "north"}, "day"),
        ("north", None),
    ],
)
def test_a_bad_row_is_named(client, path, row, column):
    found = answer(client.post(path, content=json.dumps({"rows": [ROW, row, ROW]})), 422)
    assert (found["row"], found["column"]) == (2, column)
    assert "Row 2" in found["error"] and (column or "") in found["error"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (TEXT.replace("30.25", "big"), 'Row 2: "size" must be a finite number, not "big"'),
        (TEXT.replace("30.25", "30,25"), "Row 2 has 4 cells"),
        (TEXT.replace("day", "when"), 'header lacks "day"'),
        (TEXT + '"open', "Line 4 is not valid CSV"),
        ("", "header lacks"),
        (json.dumps({"rows": [dict.fromkeys(range(100_001))]}), "more than 100,000 columns"),
        ('{"rows": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps([ROW]), 'no list called "rows"'),
    ],
    ids=range(9),
)
def test_a_bad_body_is_told_why(client, body, words):
    assert words in answer(client.post("/predict", content=body), 422)["error"]


def test_a_broken_batch_is_refused_unless_allowed(client):
    rows = [
        {
            "size": 1e5 + 9e3 * (i * 7 % 30),
            NAME: ("north", "south")[i % 2],
            "day": f"2024-03-{i + 1:02}",
        }
        for i in range(30)
    ]
    found = answer(client.post("/predict", json={"rows": rows}), 422)
    assert '"size" is on another scale' in found["error"]
    found = answer(client.post("/predict?allow_broken=True", json={"rows": rows}))
    assert len(found["predictions"]) == 30 and "another scale" in found["warnings"][0]


def test_no_request_makes_the_server_read_a_file(client, tmp_path):
    (path := tmp_path / "rows.csv").write_text(TEXT)
    assert len(fitted("number").predict(str(path))) == 2
    for name in (str(path), path.as_uri()):
        for document in (name, {"rows": name}, {"rows": [name]}, {"rows": [], "background": name}):
            answer(client.post("/explain", json=document), 422)
        answer(client.post("/predict", content=name, headers=CSV), 422)
    for query in ("sheet=a", "encoding=utf-16", "level=2", "allow_broken=perhaps"):
        answer(client.post(f"/predict?{query}", content=TEXT), 422)


@pytest.mark.parametrize(
    ("path", "most"), [("/predict", MOST_ROWS), ("/explain", MOST_EXPLAINED_ROWS)]
)
def test_the_row_limit_is_exact(client, path, most):
    text = pl.DataFrame([ROW] * most).write_csv()
    assert (
        len(
            answer(client.post(path, content=text))[
                {"/predict": "predictions"}.get(path, "explanations")
            ]
        )
        == most
    )
    assert f"{most:,}" in answer(client.post(path, content=text + ",,\n"), 413)["error"]
    answer(client.post(path, json={"rows": [{}] * (most + 1)}), 413)


def test_the_size_limit_holds_however_the_body_comes(client):
    full = b'{"rows": []}'.ljust(MOST_BYTES)
    answer(client.post("/predict", content=full))
    for body in (full + b" ", iter([full, b" "]), gzip.compress(full + b" ", 1)):
        assert "10 MiB" in answer(client.post("/predict", content=body), 413)["error"]
    answer(client.post("/", content=iter([full, b" "])), 413)
    answer(client.post("/predict", content=gzip.compress(TEXT.encode())[:-9]), 400)


@pytest.mark.parametrize(
    "pack", [zipped, bz2.compress, lzma.compress, lambda data: gzip.compress(gzip.compress(data))]
)
def test_other_archives_are_not_opened(client, pack):
    answer(client.post("/predict", content=pack(TEXT.encode()), headers=CSV), 415)


def test_a_number_means_the_same_whatever_the_training_file_wrote():
    text = "x;y\n" + "".join(f"{i % 9 + 1}.{i:03},5;{(i % 9 + 1) * 1000 + i}\n" for i in range(90))
    with warnings.catch_warnings(action="ignore"):
        model = surefit.fit(io.StringIO(text), "y", methods=["linear"], trials=1, jobs=1)
    client, expected = client_of(model), model.predict({"x": 1.234})[0]
    for body in (
        '{"rows": [{"x": 1.234}, {"x": ""}, {"x": "NA"}]}',
        "id,x\n1,1.234",
        "id;x\n1;1,234",
    ):
        found = answer(client.post("/predict", content=body))["predictions"][0]["prediction"]
        assert found == pytest.approx(expected), body
