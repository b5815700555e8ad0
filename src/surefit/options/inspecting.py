"""The options of `fit` that change what `inspect` sees."""

import dataclasses
from typing import Any

from surefit.options.groups import ProblemOptions


def _as_in_fit(name: str) -> Any:
    field = next(field for field in dataclasses.fields(ProblemOptions) if field.name == name)
    return dataclasses.field(default=field.default, metadata=field.metadata)


@dataclasses.dataclass(frozen=True)
class InspectOptions:
    """What each column is for."""

    task: str | None = _as_in_fit("task")
    group: str | None = _as_in_fit("group")
    order_by: str | None = _as_in_fit("order_by")
    weight: str | None = _as_in_fit("weight")
    ignore: tuple[str, ...] = _as_in_fit("ignore")
    types: dict[str, str] | None = _as_in_fit("types")  # noqa: RUF009
