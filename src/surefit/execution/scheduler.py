"""Reaching a Dask scheduler, and telling whether its workers can be used."""

import asyncio
import warnings
from collections import Counter
from importlib import metadata
from typing import Any

from surefit.errors import SurefitError, install_hint
from surefit.execution import remote
from surefit.execution.limits import usable_memory

CONNECT_SECONDS = 4.0
# All that a call to Dask may raise. Closing a client cancels the calls that are under way.
DASK_ERRORS = (Exception, asyncio.CancelledError)


def connect(cluster: Any) -> Any:
    """The given Dask client, or a new one for an address or a cluster object."""
    try:
        from distributed import Client
    except ImportError:
        raise SurefitError(f"cluster needs dask.distributed. {install_hint('cluster')}") from None
    if isinstance(cluster, Client):
        if cluster.asynchronous or cluster.status != "running":
            state = "asynchronous" if cluster.asynchronous else cluster.status
            raise SurefitError(f"The Dask client is {state}. Give an open, synchronous client.")
        return cluster
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or ":" not in address:
        raise SurefitError(
            f"cluster cannot be {address!r}. Give a Dask client, or a scheduler's address with its "
            'port, such as "tcp://127.0.0.1:8786".'
        )
    try:
        with warnings.catch_warnings():
            # Dask warns of any difference in versions; `check_workers` names those that matter.
            warnings.simplefilter("ignore")
            return Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        reason = str(error.__cause__ or error).rpartition(">: ")[2] or "no answer"
        raise SurefitError(
            f'Cannot reach a Dask scheduler at "{address}" ({reason}). Check the address, and that '
            '"dask scheduler" is running there.'
        ) from None


def check_workers(client: Any, addresses: list[str]) -> None:
    """Raise if one has other versions than this machine. One that does not answer passes."""
    here = remote.versions()
    # A function of the standard library comes first, since a worker may have no surefit at all.
    answers = client.run(metadata.version, "surefit", workers=addresses, on_error="return")
    for address, answer in answers.items():
        if isinstance(answer, metadata.PackageNotFoundError):
            raise _mismatch(address, here, {**here, "surefit": "absent"})
    answers = client.run(remote.versions, workers=addresses, on_error="return")
    for address, answer in answers.items():
        if isinstance(answer, dict) and answer != here:
            raise _mismatch(address, here, answer)
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise _mismatch(address, here, {**here, "surefit": f"unusable ({answer})"})


def least_memory_per_slot(client: Any, roll: dict[str, int]) -> float | None:
    """`roll` gives each worker's threads. Workers on one host share its memory."""
    slots: Counter[str] = Counter()
    for address, threads in roll.items():
        slots[_host(address)] += threads
    free = client.run(usable_memory, workers=list(roll), on_error="ignore")
    return min((free[address] / slots[_host(address)] for address in free), default=None)


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _mismatch(address: str, here: dict[str, str], there: dict[str, str]) -> SurefitError:
    differences = [
        f"{name} is {there.get(name, 'absent')} there and {here.get(name, 'absent')} here"
        for name in {**here, **there}
        if here.get(name) != there.get(name)
    ]
    return SurefitError(
        f"The Dask worker at {address} has other versions than this machine: "
        f"{'; '.join(differences)}. Install the same versions on every machine."
    )
