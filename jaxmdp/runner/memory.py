"""How much memory this process may take."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# By the controller's name, which is empty in version 2 of Linux's control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_room(what: str, needed: float) -> None:
    """Refuse at once what needs more bytes than the machine has, or this process may take."""
    if sys.platform == "win32":
        return
    import resource

    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = machine, resource.getrlimit(resource.RLIMIT_AS)[0], *_group_limits()
    if needed > (room := min(limit for limit in limits if limit > 0)):
        raise MemoryError(
            f"{what} would need at least {needed / 1e9:,.1f} GB of memory, "
            f"and there are {room / 1e9:,.1f} GB"
        )


def _group_limits() -> Iterator[int]:
    """A container's or a SLURM job's, which may be set on any group above the process's own."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents) if controller in _LIMIT_FILES else ():
            path = _GROUPS / controller / folder / _LIMIT_FILES[controller]
            if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit():
                yield int(text)
