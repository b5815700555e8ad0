"""One thing that was noticed in a table."""

from surefit.codec import plain, require


@plain("finding", eq=True)
class Finding:
    """Something in the data that could make the result mislead, and what to do about it.

    Attributes
    ----------
    kind : str
        A fixed word for programs to match on, such as ``"leak"`` or ``"repeats"``.
    column : str or None
        The column that it is about, if it is about one.
    message : str
        What was seen, and the remedy.
    """

    kind: str
    column: str | None
    message: str

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, str | None]:
        return {"kind": self.kind, "column": self.column, "message": self.message}

    def check(self) -> None:
        texts = (self.kind, self.column or "", self.message)
        require(all(isinstance(text, str) for text in texts), "a finding is not text")
