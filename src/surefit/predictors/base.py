"""What training leaves: plain data that can predict."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from surefit.arrays import Floats, Matrix
from surefit.tables.rows import Rows


class Predictor(ABC):
    """A function from a matrix to outputs, held as plain data."""

    @abstractmethod
    def predict(self, x: Matrix) -> Floats:
        """Float64 class probabilities (rows, classes), or predicted values (rows, 1).

        A row's result does not depend on the other rows, and any number of threads may call this.
        """

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from it."""
        return False

    def compact(self) -> "Predictor":
        """The same function, without what only other points of its path needed."""
        return self


class RowPredictor(ABC):
    """A function from a table's rows to outputs, shaped as those of `Predictor`."""

    @abstractmethod
    def predict(self, rows: Rows) -> Floats: ...

    @abstractmethod
    def cores(self) -> Iterator[Predictor]:
        """Every `Predictor` inside."""

    @abstractmethod
    def compact(self) -> "RowPredictor": ...
