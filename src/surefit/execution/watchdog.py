"""Tells a trial that hangs from one that is merely slow: the slow one uses the processor."""

import time
from collections.abc import Callable

# A trial that has used no processor time for this long is taken to hang.
STALL_SECONDS = 30.0

_LOOKS = 20
# Less of a core than this is only the stirring of idle threads.
_LEAST_SHARE = 0.001


class Watchdog:
    """Counts looks, not seconds, so that a laptop's sleep or Ctrl-Z is not taken for a hang."""

    def __init__(self, processor_seconds: Callable[[], float]) -> None:
        self.complaint = f"hung (no progress for {STALL_SECONDS:g} s)"
        self._processor_seconds = processor_seconds
        self._looked_at = time.monotonic()
        self._used = -1.0
        self._idle_looks = 0

    def has_stalled(self) -> bool:
        if time.monotonic() - self._looked_at >= STALL_SECONDS / _LOOKS:
            self._looked_at = time.monotonic()
            used = self._processor_seconds()
            if used - self._used > _LEAST_SHARE * STALL_SECONDS:
                self._used, self._idle_looks = used, 0
            else:
                self._idle_looks += 1
        return self._idle_looks >= _LOOKS
