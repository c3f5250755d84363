"""How much more host memory the process can use before Linux kills it."""

from collections.abc import Iterator
from pathlib import Path

# By a cgroup's controllers, of which version 2 names none: its mount point, the file with its
# limit, and the figures of what it uses that cannot be reclaimed.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def available_bytes(root: Path = Path("/")) -> int:
    """A container or a batch job may have far less than its machine."""
    return min([_read_figures(root / "proc/meminfo")["MemAvailable:"] * 1024, *_headrooms(root)])


def _headrooms(root: Path) -> Iterator[int]:
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        kind = next((one for one in controllers.split(",") if one in _CGROUPS), None)
        if kind is None:
            continue
        mount, limit_file, used = _CGROUPS[kind]
        group = Path(path.lstrip("/"))
        for folder in (root / mount / one for one in [group, *group.parents]):
            if (limit := _read(folder / limit_file).strip()).isdigit():
                figures = _read_figures(folder / "memory.stat")
                yield int(limit) - sum(figures.get(name, 0) for name in used)


def _read_figures(file: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, _read(file).splitlines())}


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8") if file.exists() else ""
