"""What every embedder does."""

from abc import ABC, abstractmethod

from surefit.arrays import Values


class Embedder(ABC):
    """Computes blocks from the strings of one column, each row by itself."""

    column: str

    @abstractmethod
    def blocks(self, strings: Values) -> dict[str, Values]:
        """Arrays with a row for each string, by their content's name in `blocks`."""
