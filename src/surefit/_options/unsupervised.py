"""The options of `cluster`, `reduce` and `anomalies`."""

import dataclasses

from surefit._options.fields import one_of, option, text, whole
from surefit._options.groups import ValidationOptions, as_in_fit

CLUSTERINGS = ("kmeans", "mixture", "hierarchical", "density")
PROJECTIONS = ("pca", "kernel_pca", "autoencoder", "tsne", "lda")


@dataclasses.dataclass(frozen=True)
class TableOptions:
    ignore: tuple[str, ...] = as_in_fit("ignore")
    types: dict[str, str] | None = as_in_fit("types")  # noqa: RUF009
    seed: int = as_in_fit("seed", ValidationOptions)


@dataclasses.dataclass(frozen=True)
class ClusterOptions(TableOptions):
    k: int | None = option(None, whole(2), "N", "The number of clusters. Default: found.")
    method: str | None = option(
        None, one_of(*CLUSTERINGS), "NAME", f"One of {', '.join(CLUSTERINGS)}. Default: all."
    )


@dataclasses.dataclass(frozen=True)
class ReduceOptions(TableOptions):
    dimensions: int = option(2, whole(1), "N", "How many to keep. Default: 2.")
    method: str | None = option(
        None,
        one_of(*PROJECTIONS),
        "NAME",
        f"One of {', '.join(PROJECTIONS)}. Default: pca, or lda with a target.",
    )
    target: str | None = option(
        None, text, "COL", "Classes for lda to pull apart. Other methods colour their map by it."
    )
