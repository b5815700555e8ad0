"""The cores and memory that this process may use: in a container, less than the machine has."""

from collections.abc import Iterator
from pathlib import Path

# The files of a control group that give its limit and its use, and the line of memory.stat that
# counts cached files, which the kernel drops before it kills anything.
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
_VERSION_2 = ("memory.max", "memory.current", "inactive_file")


def usable_cores() -> int:
    """The least of the machine's cores, the affinity mask and the container's CPU quota."""
    from loky import cpu_count

    return int(cpu_count())


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes that are still free for this process and its workers, under every limit."""
    import psutil

    return max(0, min(psutil.virtual_memory().available, *_headrooms(root), 1 << 62))


def _headrooms(root: Path) -> Iterator[int]:
    for group, (limit_file, usage_file, cache_line) in _memory_groups(root):
        limit = _text(group / limit_file).strip()
        if limit.isdecimal():
            lines = (line.partition(" ") for line in _text(group / "memory.stat").splitlines())
            cached = sum(int(count) for name, _, count in lines if name == cache_line)
            yield int(limit) - max(0, int(_text(group / usage_file) or 0) - cached)


def _memory_groups(root: Path) -> Iterator[tuple[Path, tuple[str, str, str]]]:
    """This process's control group and those above it, any of which may set the limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, place = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / ("memory" if controllers else "")
        own = Path(place.lstrip("/"))
        for group in (own, *own.parents):
            yield mount / group, _VERSION_1 if controllers else _VERSION_2


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
