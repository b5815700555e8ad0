"""Small models for the tests of the server, and clients of them."""

import datetime
import functools
import json
import warnings

import numpy as np
from starlette.testclient import TestClient

import surefit
from surefit._serve.app import create_app

MARKUP = '"><img src=x onerror=alert(1)>{{7*7}}</textarea>'
NAME, LEVEL, LABEL = f"name {MARKUP}", f"level {MARKUP}", f"label {MARKUP}"
ROW = {"size": 52.5, NAME: LEVEL, "day": "2024-03-01"}


def table():
    rng = np.random.default_rng(0)
    size, kind, days = rng.uniform(20, 80, 200).round(1), rng.integers(3, size=200), range(200)
    return {
        "size": size,
        NAME: [["north", "south", LEVEL][k] for k in kind],
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(d * 7 % 200) for d in days],
        "price": 3 * size + 20 * kind + rng.normal(size=200),
    }


@functools.cache
def fitted(task):
    data = table()
    if task != "number":
        labels = {"labels": (LABEL, "low"), "truths": (True, False)}[task]
        data["price"] = np.where(data["price"] > 170, *labels)
    with warnings.catch_warnings(action="ignore"):
        return surefit.fit(data, "price", methods=["linear"], trials=1, jobs=1)


def client_of(model, token=None, **options):
    return TestClient(create_app(model, token), base_url="http://127.0.0.1:8000", **options)


def answer(response, status=200):
    """The body, which must be JSON by the standard, where Python would let NaN pass."""
    assert response.status_code == status, response.text
    return json.loads(response.content, parse_constant=int)
