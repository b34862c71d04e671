"""Refusing a problem that cannot fit, before time or memory is spent on it."""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from tunedinia_power.errors import InputError
from tunedinia_power.gpu.limits import DeviceLimits

_on_sized: ContextVar[Callable[[float, str], None] | None] = ContextVar("on_sized", default=None)


class _Fits(BaseException):
    """Ends a load that was begun only to learn the size."""


def require_host_memory(needed_bytes: float, what: str) -> None:
    limit_bytes, holder = _host_limit()
    if needed_bytes > limit_bytes:
        raise InputError(f"{what} needs about {_gib(needed_bytes)} of host memory, and {holder} {_gib(limit_bytes)}")


def require_memory(host_bytes: float, gpu_bytes: float, what: str) -> None:
    """Every loader calls this as soon as it knows, or can guess, the whole problem's size.

    `gpu_bytes` counts the inputs and the baseline's buffers.
    """
    require_host_memory(host_bytes, what)
    if on_sized := _on_sized.get():
        on_sized(gpu_bytes, what)


def check_size(load: Callable[[], object], gpu: DeviceLimits | None, *, to_the_end: bool = False) -> None:
    """Run a loader as far as its first `require_memory`, or to its end, and hold the size against the GPU too."""

    def judge(gpu_bytes: float, what: str) -> None:
        if gpu and gpu_bytes > gpu.memory_bytes:
            raise InputError(
                f"{what} needs about {_gib(gpu_bytes)} of GPU memory, and the {gpu.name} has {_gib(gpu.memory_bytes)}"
            )
        if not to_the_end:
            raise _Fits

    token = _on_sized.set(judge)
    try:
        with suppress(_Fits):
            load()
    finally:
        _on_sized.reset(token)


def cgroup_limits(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> Iterator[int]:
    """In bytes, of this process's group and those above it. Slurm and containers limit memory in this way."""
    try:
        entries = [line.split(":", 2) for line in membership.read_text(encoding="utf-8").splitlines()]
    except OSError:
        return
    for _, controllers, name in entries:
        if controllers and "memory" not in controllers.split(","):
            continue
        root, file = (mount / "memory", "memory.limit_in_bytes") if controllers else (mount, "memory.max")
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # No such group here, or "max".
                yield int((root / folder / file).read_text(encoding="utf-8"))


@cache
def _host_limit() -> tuple[int, str]:
    limits = [(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), "this machine has")]
    limits += [(limit, "this job's cgroup allows") for limit in cgroup_limits()]
    address_space_bytes, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space_bytes != resource.RLIM_INFINITY:
        limits.append((address_space_bytes, "`ulimit -v` allows"))
    return min(limits)


def _gib(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB"
