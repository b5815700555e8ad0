"""What a model keeps of the batches that it has learnt since its fit. It is no row."""

from dataclasses import field

from surefit._record.sketch import Sketch
from surefit._storage.codec import require, storable
from surefit.stats._risk import Risk
from surefit.stats._running import RunningTotal


@storable("updates")
class Updates:
    # The risk that the fit stated, and how many rows it had learnt.
    fitted_risk: Risk
    fitted_rows: int
    # The methods among the members that cannot learn more.
    unchanged: tuple[str, ...]
    batches: int = 0
    rows: int = 0
    # By metric.
    totals: dict[str, RunningTotal] = field(default_factory=dict)
    baseline_totals: dict[str, RunningTotal] = field(default_factory=dict)
    # What the claim must add about any of the batches.
    caveats: tuple[str, ...] = ()
    # Of the latest batches, to tell when one is given again.
    checksums: tuple[int, ...] = ()
    sketches: tuple[Sketch, ...] = ()

    def check(self) -> None:
        require(self.fitted_rows > 0 and self.rows >= self.batches >= 0, "updates are miscounted")
