"""What kernel values and factorisations cost, and how many landmarks the time allows."""

from surefit.methods.base import Method
from surefit.methods.settings import Range, Settings
from surefit.methods.shape import ProblemShape

# Seconds for one floating-point operation inside a large matrix product.
DOUBLE_FLOP = 2e-11

LANDMARKS = Range(
    None,
    100,
    4000,
    "Rows that span Nyström's approximation. By default it is used only on large tables.",
    log=True,
    whole=True,
    least=1,
    searched=False,
)


def kernel_seconds(settings: Settings, shape: ProblemShape, entries: float) -> float:
    per_feature = 4e-10 if settings["kernel"] == "manhattan" else 2 * DOUBLE_FLOP
    return entries * (4e-9 + per_feature * shape.width)


def likelihood_seconds(settings: Settings, shape: ProblemShape, rows: int) -> float:
    rows = min(rows, shape.rows)
    return 25 * (3e-4 + 2 * DOUBLE_FLOP * rows**3 + 2 * kernel_seconds(settings, shape, rows**2))


def landmarks_within(
    method: Method, settings: Settings, shape: ProblemShape, seconds: float
) -> Settings:
    """The most landmarks that fit the time, if the fit as it stands does not."""
    cost = method.seconds(settings, shape)
    if cost <= seconds:
        return {}
    for count in (4000, 2800, 2000, 1400, 1000, 700, 500, 350, 250, 150):
        reduced = method.seconds({**settings, "landmarks": count}, shape)
        if reduced <= seconds or (count == 150 and reduced < cost):
            return {"landmarks": count}
    return {}
