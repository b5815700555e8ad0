"""What a run with several targets leaves."""

from surefit._record.run import Run
from surefit._storage.codec import digest, require, storable


@storable("several_targets")
class SeveralRuns:
    """A run for each target. They have the same columns, and their test rows are of one split."""

    runs: tuple[Run, ...]

    def check(self) -> None:
        names = {run.target.name for run in self.runs}
        require(len(names) == len(self.runs) > 0, "each target must occur once")
        columns = {digest(run.columns) for run in self.runs}
        require(len(columns) == 1, "its targets differ in their columns")
