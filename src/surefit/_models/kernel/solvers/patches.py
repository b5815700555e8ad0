"""Kernel ridge on overlapping patches of the rows, at a cost that grows only as they do.

k-means cuts the space into cells. Each cell gets an exact fit to its own rows and to a wide
margin around them. Rough kernels lose little by this, whereas landmarks blur them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit._models.distances import NeighbourSearch, squared_norms
from surefit._models.kernel.solvers.ridge import RidgeFit, RidgeProblem
from surefit._utils.arrays import Floats, Ints

# The number of patches that a row is in, on average.
OVERLAP = 4
SAMPLE_PER_SITE = 200
K_MEANS_STEPS = 8


@dataclass(frozen=True)
class PatchLayout:
    sites: Floats
    # The nearest site of each row, and the rows of each site's patch, in rising order.
    homes: Ints
    members: tuple[Ints, ...]


def lay_out(rows: Floats, size: int) -> PatchLayout:
    """Patches of `size` rows, or up to twice that for a crowded cell. The rows come shuffled."""
    count = -(-OVERLAP * len(rows) // size)
    sites = _k_means(rows[: SAMPLE_PER_SITE * count], count)
    nearest, reach = NeighbourSearch(sites).nearest(rows, 1)
    used, homes = np.unique(nearest[:, 0], return_inverse=True)
    sites = sites[used]
    excess = squared_norms(rows) - np.square(reach[:, 0])
    members = []
    for place, site in enumerate(sites):
        # How far each row lies beyond the plane between its own site and this one.
        apart = np.sqrt(squared_norms(sites - site)) + 1e-100
        gaps = np.maximum(excess - 2 * (rows @ site) + site @ site, 0) / apart[homes]
        own = np.flatnonzero(homes == place)
        # An overfull cell keeps its last rows, which are the ones that are scored.
        gaps[own] = -1.0 - own
        wanted = min(max(size, 2 * len(own)), 2 * size, len(rows))
        members.append(np.sort(np.argpartition(gaps, wanted - 1)[:wanted]).astype(np.int32))
    return PatchLayout(sites, homes, tuple(members))


def patch_fits(
    problem: RidgeProblem,
    layout: PatchLayout,
    penalties: Sequence[float],
    should_stop: Callable[[], bool],
) -> list[RidgeFit]:
    """The coefficients of each patch in turn. A held row is scored by its own cell's patch."""
    start, outputs = len(problem.rows) - problem.held, problem.targets.shape[1]
    held_out = np.zeros((len(penalties), problem.held, outputs))
    coefficients: list[list[Floats]] = [[] for _ in penalties]
    for place, members in enumerate(layout.members):
        if should_stop():
            raise TimeoutError
        held = members[members >= start]
        is_own = layout.homes[held] == place
        parts = {name: getattr(problem, name)[members] for name in ("rows", "targets", "weights")}
        for point, fit in enumerate(replace(problem, held=len(held), **parts).exact(penalties)):
            held_out[point, held[is_own] - start] = fit.held_out[is_own]
            coefficients[point].append(_narrowest(fit.coefficients))
    return [
        RidgeFit(np.vstack(c), scores) for c, scores in zip(coefficients, held_out, strict=True)
    ]


def _narrowest(values: Floats) -> Floats:
    single = values.astype(np.float32)
    return single if np.array_equal(single, values) else values


def _k_means(rows: Floats, count: int) -> Floats:
    sites = np.unique(rows[:count], axis=0)
    for _ in range(K_MEANS_STEPS):
        homes = NeighbourSearch(sites).nearest(rows, 1)[0][:, 0]
        sums, sizes = np.zeros_like(sites), np.bincount(homes, minlength=len(sites))
        np.add.at(sums, homes, rows)
        sites = sums[sizes > 0] / sizes[sizes > 0, np.newaxis]
    return np.asarray(sites)
