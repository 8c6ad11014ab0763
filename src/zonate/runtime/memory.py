"""How much memory is left, so that a hopeless request is refused at the start."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from zonate.errors import InputError, Option

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def available_bytes() -> int:
    """Free memory, within the limits that a container, a job scheduler or `ulimit -v` sets."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
        room += [limit - used.rss for limit in _cgroup_limits()]
    return max(min(room), 0)


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's control group and of each above it, in version 1 or 2."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        root, name = (
            _CGROUPS / controllers,
            "memory.limit_in_bytes" if controllers else "memory.max",
        )
        # A container sees its own group at the root, whatever the path says.
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such level, or "max"
                yield int((root / group / name).read_text())


def require_memory(n_bytes: float, job: str, *remedy: str | Option) -> None:
    if n_bytes > (free := available_bytes()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:.1f} GB of memory, "
            f"but {free / 1e9:.1f} GB is free. ",
            *remedy,
        )
