"""Kernel machines rewritten over centres, so that they hold no training row."""

from collections.abc import Sequence

import numpy as np

from surefit._models.base import (
    Clock,
)
from surefit._models.centres import Neighbourhoods
from surefit._models.kernel.kernels import (
    TanhKernel,
)
from surefit._models.kernel.predictors import (
    KernelBasis,
    KernelExpansion,
    KernelSpace,
    PatchedBasis,
)
from surefit._models.kernel.solvers.patches import lay_out
from surefit._models.kernel.solvers.ridge import RidgeProblem
from surefit._utils.arrays import Floats, Ints

MOST_CENTRES = 4000
# Rows beyond this many for each centre add little to a copy.
ROWS_PER_CENTRE = 4
# A copy's patch only has to follow a function, not to learn it, so it can be smaller.
PATCH_SHARE = 0.4
# How much the distance between two functions in the kernel's norm counts, beside that at the rows.
# A patch has as many centres as rows, and would swing between them under so little.
PULL, PATCH_PULL = 0.005, 0.05


def centre_basis(space: KernelSpace, x: Floats, count: int) -> KernelBasis:
    centres = Neighbourhoods.of(space.place(x), count).means(x)
    return KernelBasis(space, space.place(centres), of_rows=False)


def condense(
    machines: Sequence[KernelExpansion], x: Floats, patch: int | None, clock: Clock
) -> list[KernelExpansion]:
    """For machines of one basis, the sums over centres whose scores at the rows `x` are nearest.

    The rows come shuffled. If the clock ends it, the copies rest on fewer of them.
    """
    old = machines[0].basis
    space = old.whole.space if isinstance(old, PatchedBasis) else old.space
    patch = patch if isinstance(old, PatchedBasis) else None
    count = len(x) if patch else centre_count(len(x), old.size)
    neighbourhoods = Neighbourhoods.of(space.place(x), count)
    centres = neighbourhoods.means(x)
    x = x[: ROWS_PER_CENTRE * count]
    together = np.hstack([machine.coefficients for machine in machines])
    rows, at_rows, at_centres = (
        space.place(x),
        old.combine(x, together),
        old.combine(centres, together),
    )
    whole = KernelBasis(space, space.place(centres), of_rows=False)
    # Tanh is not positive semidefinite, so it has no norm.
    pull = 0.0 if isinstance(space.kernel, TanhKernel) else PATCH_PULL if patch else PULL

    def copy(own_rows: slice | Ints, own_centres: slice | Ints) -> Floats:
        targets = at_rows[own_rows]
        problem = RidgeProblem(space.kernel, rows[own_rows], targets, np.ones(len(targets)))
        landmarks = whole.centres[own_centres]
        return problem.projected(landmarks, at_centres[own_centres], pull, clock.expired)

    basis: KernelBasis | PatchedBasis = whole
    if patch:
        layout, parts = lay_out(whole.centres, round(PATCH_SHARE * patch)), []
        for members in layout.members:
            if clock.expired():
                raise TimeoutError
            parts.append(copy(neighbourhoods.members[members, 0], members))
        basis, coefficients = PatchedBasis(whole, layout.sites, layout.members), np.vstack(parts)
    else:
        coefficients = copy(slice(None), slice(None))
    return [
        KernelExpansion(basis, own.copy(), machine.intercept, machine.link)
        for machine, own in zip(machines, np.hsplit(coefficients, len(machines)), strict=True)
    ]


def centre_count(rows: int, size: int) -> int:
    """More centres copy a rough kernel better. This many cost about as much as the machine did."""
    return min(2 * min(size, rows), 1500 + 3 * rows // 10, MOST_CENTRES)
