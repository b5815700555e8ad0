"""The few facts about a problem from which methods are picked, ordered and costed."""

from typing import Literal

from surefit.codec import storable

Task = Literal["binary", "multiclass", "regression"]


@storable("shape", eq=True)
class ProblemShape:
    """Measured on the training rows, and the same in every fold."""

    task: Task
    # Rows that one fit trains on.
    rows: int
    # Columns of the table, and roughly those of the matrix once categories are one-hot coded.
    columns: int
    width: int
    # 0 for a regression.
    classes: int = 0
    metric: str = "log_loss"
    numbers: int = 0
    categories: int = 0
    dates: int = 0
    texts: int = 0
    images: int = 0
    # Number columns that may really be codes.
    codes: int = 0
    most_levels: int = 0
    has_missing: bool = False
    has_embeddings: bool = False
    # Height, width and channels, where the number columns are the pixels of an image.
    pixels: tuple[int, ...] = ()
    # The name and checksum of a pretrained image model whose last block can be fine-tuned.
    backbone: tuple[str, ...] = ()
    # How many values that block takes in, for each image.
    trunk: int = 0
    target_nonnegative: bool = False
    target_skew: float = 0.0
    # The code of the positive one of two classes.
    positive: int = 1

    @property
    def coded(self) -> int:
        """Columns that are categories, or may be."""
        return self.categories + self.codes

    @property
    def outputs(self) -> int:
        """Scores that a model computes for each row."""
        return self.classes if self.task == "multiclass" else 1
