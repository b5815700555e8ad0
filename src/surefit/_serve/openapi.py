"""The OpenAPI 3.1 description of a served model."""

from typing import Any

from surefit import __version__
from surefit._api.model import Model
from surefit._schema.columns import Column
from surefit._serve.answers import LEVEL, label_key
from surefit._serve.bodies import MOST_BYTES, MOST_EXPLAINED_ROWS, MOST_ROWS

Schema = dict[str, Any]

_MOST_EXAMPLES = 20
_TEXT = {"type": "string"}
_FIGURE = {"type": ["number", "null"]}
_PARAMETERS = [
    {
        "name": "level",
        "in": "query",
        "description": "For a regression, the share of rows whose truth is between low and high.",
        "schema": {
            "type": "number",
            "exclusiveMinimum": 0,
            "exclusiveMaximum": 1,
            "default": LEVEL,
        },
    },
    {
        "name": "allow_broken",
        "in": "query",
        "description": "Go on although a column that matters is empty, or on another scale.",
        "schema": {"type": "boolean", "default": False},
    },
]


def openapi_schema(model: Model, has_token: bool) -> Schema:
    error = {"error": _TEXT, "row": {"type": ["integer", "null"]}, "column": _or_null("string")}
    schemas = {
        "Row": _object({column.name: _cell(column) for column in model._run.columns}),
        "Prediction": _prediction(model),
        "Explanation": _explanation(),
        "Error": _object(error) | {"required": ["error"]},
    }
    health = _get("health", "Whether the server is up", _object({"status": _TEXT}))
    token = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"surefit: {model.target}", "version": __version__},
        "paths": {
            "/predict": {"post": _post("predict", "Prediction", MOST_ROWS)},
            "/explain": {"post": _post("explain", "Explanation", MOST_EXPLAINED_ROWS)},
            "/model": {"get": _get("model", "Its columns, classes and risk", {"type": "object"})},
            "/health": {"get": health | {"security": []}},
        },
        "components": {"schemas": schemas, "securitySchemes": token if has_token else {}},
        "security": [{"token": []}] if has_token else [],
    }


def _cell(column: Column) -> Schema:
    if column.kind == "category":
        # No enum: a level that training never saw is answered, with a warning.
        levels = list(column.levels[: column.pool][:_MOST_EXAMPLES])
        return {"type": ["string", "number", "boolean", "null"], "examples": levels}
    if column.kind == "date":
        return _or_null("string") | {"examples": ["2024-01-31", "2024-01-31T14:30:00"]}
    return _or_null("number" if column.kind == "number" else "string")


def _prediction(model: Model) -> Schema:
    if model.classes is None:
        figures = dict.fromkeys(("prediction", "low", "high"), _FIGURE)
        levels = dict.fromkeys(map(label_key, model.quantiles or ()), _FIGURE)
        return _object(figures | ({"quantiles": _object(levels)} if levels else {}))
    probabilities = _object(dict.fromkeys(map(label_key, model.classes), _FIGURE))
    return _object({"prediction": {"enum": model.classes}, "probabilities": probabilities})


def _explanation() -> Schema:
    part = _object({"column": _TEXT, "value": _or_null("string"), "contribution": _FIGURE})
    added = {
        "contributions": {"type": "array", "items": part},
        "base": _FIGURE,
        "scale": _TEXT,
        "exact": {"type": "boolean"},
    }
    return {"allOf": [_named("Prediction"), _object(added) | {"required": ["contributions"]}]}


def _get(name: str, summary: str, answer: Schema) -> Schema:
    return {"operationId": name, "summary": summary, "responses": {"200": _reply(summary, answer)}}


def _post(name: str, item: str, most: int) -> Schema:
    rows = _object({"rows": {"type": "array", "items": _named("Row"), "maxItems": most}})
    lists = {f"{item.lower()}s": _named(item), "warnings": _TEXT}
    answer = _object({key: {"type": "array", "items": each} for key, each in lists.items()})
    content = {
        "application/json": {"schema": rows | {"additionalProperties": False}},
        "text/csv": {"schema": _TEXT},
    }
    return {
        "operationId": name,
        "summary": f"{name.capitalize()} each row",
        "parameters": _PARAMETERS,
        "requestBody": {"required": True, "content": content},
        "responses": {
            "200": _reply("One for each row, in order", answer),
            "413": _reply(f"More than {most:,} rows or {MOST_BYTES:,} bytes", _named("Error")),
            "422": _reply("A bad row or batch", _named("Error")),
            "default": _reply("Any other refusal", _named("Error")),
        },
    }


def _reply(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(properties: dict[str, Any]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _or_null(kind: str) -> Schema:
    return {"type": [kind, "null"]}
