"""Rows as arrays: the one form in which training and predicting meet a table."""

from dataclasses import field

from surefit.arrays import Floats, Ints, Values
from surefit.codec import require, storable

UNSEEN = -1.0


@storable("rows")
class Rows:
    """The values of a tuple of `Column`, in that order.

    `values` is float64, with a column for each `Column` and NaN for missing. A number stands as it
    is, a date as days since 1970 (with a fraction), and a category as its position in the column's
    `levels`, or `UNSEEN`. Text and image columns are NaN there; their strings (None for missing)
    are in `texts`, by column name. `blocks` holds what is computed once per row and depends on no
    other row, such as embeddings.
    """

    values: Floats
    texts: dict[str, Values] = field(default_factory=dict)
    blocks: dict[str, Values] = field(default_factory=dict)

    def check(self) -> None:
        require(self.values.ndim == 2, "rows must be a matrix")
        beside = (*self.texts.values(), *self.blocks.values())
        require(all(each.shape[:1] == (len(self),) for each in beside), "uneven rows")

    def __len__(self) -> int:
        return len(self.values)

    def take(self, positions: Ints | slice) -> "Rows":
        return Rows(
            self.values[positions],
            {name: texts[positions] for name, texts in self.texts.items()},
            {name: block[positions] for name, block in self.blocks.items()},
        )
