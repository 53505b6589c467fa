"""What the environment asks for: backend, instruction set and number of threads."""

import math
import os


def choice(variable: str, options: tuple[str, ...]) -> str | None:
    """Return the option that an environment variable names, or None if it is unset."""
    value = os.environ.get(variable, "").strip().lower()
    if value and value not in options:
        raise ValueError(f"{variable} is {value!r}; it must be one of {', '.join(options)}.")
    return value or None


def configured_threads() -> int:
    """Return the threads asked for, or else the cores that this process may use."""
    if asked := os.environ.get("PLAINFIT_NUM_THREADS", "").strip():
        if not asked.isdecimal() or int(asked) < 1:
            raise ValueError(f"PLAINFIT_NUM_THREADS is {asked!r}; it must be 1 or more.")
        return int(asked)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # OpenMP allows one number for each level of nesting.
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, _quota_cores() or cores, (openmp.isdecimal() and int(openmp)) or cores)


def _quota_cores(root: str = "/sys/fs/cgroup") -> int | None:
    """Return a container's CPU quota, from version 2 or version 1 of cgroups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in names for word in _words(f"{root}/{name}"))
        except (OSError, ValueError):  # no such file, or a quota of "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return None


def _words(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return file.read().split()
