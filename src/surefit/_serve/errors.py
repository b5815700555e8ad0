"""A request that is refused."""

from surefit._utils.errors import SurefitError


class RequestError(SurefitError):
    """`row` counts from 1, as every message does."""

    def __init__(
        self, message: str, status: int = 422, row: int | None = None, column: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.row, self.column = status, row, column
