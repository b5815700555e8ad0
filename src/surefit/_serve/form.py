"""The page for trying one row. It is a plain HTML form, and runs no script."""

import math
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from surefit._api.model import Model
from surefit._report import metric_words
from surefit._schema.columns import Column, value_text
from surefit._serve import answers
from surefit._serve.bodies import RequestRows
from surefit._serve.errors import RequestError
from surefit._utils.arrays import Floats
from surefit._utils.formatting import format_figure, number, percent


class Form:
    """It opens with a typical value in each column, so that one need only change a few."""

    def __init__(self, model: Model) -> None:
        self._model, self._columns = model, model._run.columns
        usual = model._expected.usual_rows.values
        self._typical = {c.name: _typical(c, usual[:, j]) for j, c in enumerate(self._columns)}
        environment = Environment(
            loader=PackageLoader("surefit._serve"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"number": number, "percent": percent, "figure": _figure}
        self._template = environment.get_template(
            "form.html", globals={"words": metric_words, "label_key": answers.label_key}
        )

    def render(self, posted: bytes | None) -> tuple[str, int]:
        """The page and its status: as it opens, or with the answer to the fields `posted`."""
        values, answer, fault = self._typical, None, None
        if posted is not None:
            fields = dict(parse_qsl(posted.decode(errors="replace")))
            values = {column.name: fields.get(column.name, "") for column in self._columns}
            record = {column.name: _cell(column, values[column.name]) for column in self._columns}
            try:
                answer = answers.explain(self._model, RequestRows([record]))
            except RequestError as error:
                fault = error
        page = self._template.render(
            model=self._model,
            columns=self._columns,
            values=values,
            answer=answer,
            fault=fault,
            level=answers.LEVEL,
        )
        return page, fault.status if fault else 200


def _typical(column: Column, values: Floats) -> str:
    """The commonest level, or the median in round figures."""
    known = values[np.isfinite(values)]
    if column.kind == "category":
        codes = known[(known >= 0) & (known != column.pool)].astype(np.int64)
        return column.levels[np.bincount(codes).argmax()] if len(codes) else ""
    if not len(known):
        return ""
    median = float(np.quantile(known, 0.5, method="lower"))
    is_whole = column.kind == "date" or abs(median) >= 1000
    return value_text(column, round(median) if is_whole else float(f"{median:.4g}")) or ""


def _figure(value: float | None, row: answers.Answer) -> str:
    """With the digits that tell apart the ends of the row's interval, if it has one."""
    low, high = row.get("low"), row.get("high")
    width = math.inf if low is None or high is None else high - low
    return "unbounded" if value is None else format_figure(value, width=width)


def _cell(column: Column, text: str) -> Any:
    """A browser sends a number with a decimal point, however the training file wrote it."""
    try:
        return float(text) if column.kind == "number" else text
    except ValueError:
        return text
