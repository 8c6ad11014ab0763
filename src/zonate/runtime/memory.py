"""How much memory is left, so that a hopeless request is refused at the start."""

from pathlib import Path

import psutil

from zonate.errors import InputError, Option

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """Free memory, within the limits that a container, a job scheduler or `ulimit -v` sets."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
        if _CGROUP_LIMIT.exists() and (text := _CGROUP_LIMIT.read_text().strip()).isdigit():
            room.append(int(text) - used.rss)
    return max(min(room), 0)


def require_memory(n_bytes: float, job: str, *remedy: str | Option) -> None:
    if n_bytes > (free := available_bytes()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:.1f} GB of memory, "
            f"but {free / 1e9:.1f} GB is free. ",
            *remedy,
        )
