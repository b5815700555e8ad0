"""What a model knows of its inputs and its target."""

from typing import Literal

from surefit.codec import plain

Kind = Literal["number", "category", "date", "text", "image"]
Label = bool | int | float | str


@plain("column", eq=True)
class Column:
    """One input. `levels` are a category's values in the training rows, sorted by their text."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    reason: str = ""


@plain("target", eq=True)
class Target:
    """What is predicted. `classes` are sorted, in the user's own type; a regression has none."""

    name: str
    classes: tuple[Label, ...] = ()
    reason: str = ""

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "classification" if self.classes else "regression"
