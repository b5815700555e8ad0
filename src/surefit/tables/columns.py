"""What a model knows of its inputs and its target."""

from dataclasses import field
from functools import cached_property
from typing import Literal, get_args

from surefit.codec import require, storable
from surefit.tables.levels import Levels

Kind = Literal["number", "category", "date", "text", "image"]
Label = bool | int | float | str
KINDS = get_args(Kind)
# Unless it may keep rows, a model holds no level, word or number that fewer training rows share.
FEWEST_SHARING = 5
RARE = "(rare)"


@storable("spelling", eq=True)
class Spelling:
    """How a column was written in training. It settles what new rows cannot settle themselves.

    `grouped` says that points or commas stood between thousands, and `unit` is the sign or word
    beside the numbers. `missing` is None for the usual spellings.
    """

    decimal: str = "."
    grouped: bool = False
    unit: str = ""
    day_first: bool | None = None
    date_format: str | None = None
    missing: tuple[str, ...] | None = None

    def check(self) -> None:
        require(self.decimal in (".", ","), "a decimal mark is unknown")
        texts = (self.unit, self.date_format or "", *(self.missing or ()))
        require(all(isinstance(text, str) for text in texts), "a spelling is not text")


@storable("column", eq=True)
class Column:
    """One input. `levels` are a category's values in the training rows, sorted by their text.

    Where rare values were left out of them, `rare_share` is the share of new rows in which to
    expect a value that is not listed. If they filled enough rows, a last level, `RARE`, pools them.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    reason: str = ""
    spelling: Spelling = field(default=Spelling(), compare=False, repr=False)
    rare_share: float = field(default=0.0, compare=False, repr=False)

    @cached_property
    def lookup(self) -> Levels:
        return Levels(self.levels)

    @property
    def pool(self) -> int | None:
        """The position of the level that stands for every value not listed, if there is one."""
        return len(self.levels) - 1 if self.rare_share and self.levels[-1:] == (RARE,) else None

    def check(self) -> None:
        require(self.kind in KINDS, "a column's kind is unknown")
        require(isinstance(self.spelling, Spelling), "a column has no spelling")
        require(0 <= self.rare_share <= 1, "a share of rare levels is out of range")
        texts = (self.name, *self.levels)
        require(all(isinstance(text, str) for text in texts), "a name or level is not text")


@storable("target", eq=True)
class Target:
    """What is predicted. `classes` are sorted, in the user's own type; a regression has none.

    `written` gives Boolean classes as a text file spelt them, such as ("FALSE", "TRUE").
    """

    name: str
    classes: tuple[Label, ...] = ()
    reason: str = ""
    spelling: Spelling = field(default=Spelling(), compare=False, repr=False)
    written: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "classification" if self.classes else "regression"

    @cached_property
    def lookup(self) -> Levels:
        return Levels(self.classes)

    def check(self) -> None:
        require(all(isinstance(label, Label) for label in self.classes), "a class is not a label")
        require(isinstance(self.spelling, Spelling), "the target has no spelling")
        require(len(self.written) in (0, len(self.classes)), "classes and spellings differ")
