"""Chooses where trials run. Its imports wait, so that `warm_up` can come before anything slow."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from surefit._execution.limits import usable_cores, usable_memory
from surefit._execution.workers import can_start_workers, start_workers
from surefit._options.groups import ComputeOptions

if TYPE_CHECKING:
    from surefit._execution.executor import Executor
    from surefit._execution.journal import Journal
    from surefit._execution.trial import Dataset

# Up to this size every method ends so soon that none needs a worker that could be killed.
_TINY_ROWS = 1_000
_TINY_CELLS = 50_000
# What a worker needs for its libraries and a small trial. Containers often have less per core.
_WORKER_BYTES = 300 << 20


def warm_up(compute: ComputeOptions) -> None:
    """Start the workers, without waiting: they import their libraries while the data is read."""
    slots = _slots(compute)
    if compute.cluster is None and slots > 1 and can_start_workers():
        # A worker that cannot start is reported when a trial needs it.
        with suppress(OSError):
            start_workers(slots)


def open_executor(
    dataset: "Dataset",
    compute: ComputeOptions,
    *,
    journal: "Journal | None" = None,
    in_process: bool = False,
) -> "Executor":
    from surefit._execution.executor import InlineExecutor
    from surefit._execution.local import LocalExecutor
    from surefit._execution.runner import run_trial

    if compute.cluster is not None:
        from surefit._execution.dask_executor import ClusterExecutor

        return ClusterExecutor(dataset, run_trial, compute.cluster, journal)
    slots = _slots(compute)
    is_small = in_process or (slots == 1 and _is_tiny(dataset))
    if (is_small and not _may_load_two_openmp_libraries()) or not can_start_workers():
        return InlineExecutor(dataset, run_trial, journal)
    executor = LocalExecutor(dataset, run_trial, slots, journal)
    executor.share(dataset.rows)
    return executor


def _slots(compute: ComputeOptions) -> int:
    if compute.jobs:
        return compute.jobs
    idle = len(start_workers(0))
    return max(1, min(usable_cores(), idle + usable_memory() // _WORKER_BYTES))


def _may_load_two_openmp_libraries() -> bool:
    """Whether PyTorch's might meet LightGBM's in this process, and crash it."""
    return sys.platform == "darwin" and find_spec("torch") is not None


def _is_tiny(dataset: "Dataset") -> bool:
    rows = dataset.rows
    is_plain = not (rows.texts or rows.blocks)
    return is_plain and len(rows) <= _TINY_ROWS and rows.values.size <= _TINY_CELLS
