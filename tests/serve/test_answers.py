import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from openapi_spec_validator import validate
from served_models import LABEL, NAME, ROW, answer, client_of, fitted, table

import surefit

ROWS = pl.DataFrame(table()).drop("price").with_columns(pl.col("day").cast(pl.String)).to_dicts()
STORED = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.mark.parametrize("count", [1, 200])
def test_numbers_come_with_the_models_intervals(count):
    model, rows = fitted("number"), ROWS[:count]
    for query, level in [("", 0.9), ("?level=0.5", 0.5)]:
        found = answer(client_of(model).post(f"/predict{query}", json={"rows": rows}))
        assert found["warnings"] == []
        expected = np.column_stack([model.predict(rows), model.predict_interval(rows, level)])
        figures = pl.DataFrame(found["predictions"]).select("prediction", "low", "high")
        np.testing.assert_array_equal(figures.to_numpy(), expected)


@pytest.mark.parametrize(
    ("task", "keys"), [("labels", [LABEL, "low"]), ("truths", ["false", "true"])]
)
def test_labels_keep_their_type_and_key_the_probabilities(task, keys):
    model = fitted(task)
    found = answer(client_of(model).post("/predict", json={"rows": ROWS}))["predictions"]
    assert [repr(row["prediction"]) for row in found] == [*map(repr, model.predict(ROWS).tolist())]
    probabilities = [[row["probabilities"][key] for key in keys] for row in found]
    np.testing.assert_array_equal(probabilities, model.predict_proba(ROWS))


def test_no_rows_get_no_answers():
    client = client_of(fitted("number"))
    assert answer(client.post("/predict", json={"rows": []}))["predictions"] == []
    assert answer(client.post("/explain", json={"rows": []}))["explanations"] == []


def test_an_unbounded_interval_is_null_with_a_warning():
    found = answer(client_of(fitted("number")).post("/predict?level=0.999", json={"rows": [ROW]}))
    assert found["predictions"][0]["high"] is None
    assert "nothing is ruled out" in found["warnings"][0]


def test_contributions_add_up_to_each_prediction():
    model = fitted("number")
    text = pl.DataFrame(ROWS[:3]).write_csv()
    found = answer(client_of(model).post("/explain", content=text))["explanations"]
    totals = [row["base"] + sum(p["contribution"] for p in row["contributions"]) for row in found]
    np.testing.assert_allclose(totals, model.predict(ROWS[:3]), rtol=1e-6)
    assert {"column": "size", "value": f"{ROWS[1]['size']:g}"}.items() <= next(
        part for part in found[1]["contributions"] if part["column"] == "size"
    ).items()


def test_requests_in_flight_keep_their_own_warnings_and_block_nothing(monkeypatch):
    model, together = fitted("number"), threading.Barrier(4, timeout=120)
    outputs = model._outputs_and_quantiles

    def held(rows):
        together.wait()
        together.wait()
        return outputs(rows)

    def post(level):
        return answer(client.post("/predict", json={"rows": [ROW | {NAME: level}]}))["warnings"]

    monkeypatch.setattr(model, "_outputs_and_quantiles", held)
    # As a context, the client runs every request on one event loop.
    with client_of(model) as client, ThreadPoolExecutor(3) as pool:
        answers = pool.map(post, ["east", "north", "west"])
        together.wait()
        assert answer(client.get("/health")) == {"status": "ok"}
        together.wait()
        (east,), north, (west,) = answers
    assert '"east"' in east and north == [] and '"west"' in west


def test_a_failure_of_the_server_is_json_and_tells_nothing(monkeypatch):
    model = fitted("number")
    client = client_of(model, raise_server_exceptions=False)
    monkeypatch.setattr(model, "_outputs_and_quantiles", lambda rows: {}["private"])
    assert "private" not in answer(client.post("/predict", json={"rows": [ROW]}), 500)["error"]
    assert "openapi" in answer(client.get("/predict"), 405)["error"]


@pytest.mark.parametrize(("task", "token"), [("number", None), ("truths", "secret")])
def test_the_schema_is_valid_and_describes_what_is_sent(task, token):
    model = fitted(task)
    client = client_of(model, token, headers={"Authorization": f"Bearer {token}"})
    schema = answer(client.get("/openapi.json"))
    validate(schema)
    assert bool(schema["security"]) == bool(token)

    def fits(value, part):
        whole = part["content"]["application/json"]["schema"] | {"components": schema["components"]}
        return jsonschema.Draft202012Validator(whole).is_valid(value)

    for path in ("/predict", "/explain"):
        post = schema["paths"][path]["post"]
        for row, status in [(ROW, 200), (ROW | {"size": "big"}, 422), ({"size": 1}, 422)]:
            assert fits({"rows": [row]}, post["requestBody"]) == (status == 200)
            found = answer(client.post(path, json={"rows": [row]}), status)
            assert fits(found, post["responses"][str(status)])
    described = answer(client.get("/model"))
    assert (described["columns"], described["risk"]) == (model.columns, model.risk.to_dict())


def test_a_model_that_would_open_files_is_not_served(monkeypatch):
    monkeypatch.setattr(surefit.Model, "columns", {"size": "number", "photo": "image"})
    with pytest.raises(surefit.SurefitError, match='"photo" holds the paths of images'):
        client_of(surefit.load(STORED / "linear.surefit"))
