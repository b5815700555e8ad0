"""The cores and memory that this process may use: in a container, less than the machine has.

psutil knows no control groups, and loky only the quota at the top of their mount.
"""

import math
from collections.abc import Iterator
from pathlib import Path

# Version 2 of control groups, then version 1: the files with the limit and the use of memory, and
# the prefix in memory.stat of the cached files, which the kernel drops before it kills anything.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def usable_cores(root: Path = Path("/")) -> int:
    """The least of the machine's cores, the affinity mask and every CPU quota."""
    from loky import cpu_count

    limits = [int(cpu_count())]
    for group in _control_groups(root, "cpu"):
        match _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdecimal():
                limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes that are still free for this process and its workers, under every limit."""
    import psutil

    free = [psutil.virtual_memory().available]
    for group in _control_groups(root, "memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            match _words(group, limit_file, usage_file, "memory.stat"):
                case [limit, usage, *stat] if limit.isdecimal():
                    counts = dict(zip(stat[::2], map(int, stat[1::2]), strict=True))
                    cached = sum(counts.get(f"{prefix}{s}active_file", 0) for s in ("", "in"))
                    free.append(int(limit) - max(0, int(usage) - cached))
    return max(0, min(free))


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it, any of which may set the limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            own = Path(place.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def _words(group: Path, *files: str) -> list[str]:
    return [word for file in files for word in _text(group / file).split()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
