"""CUDA C++ to cubin through NVRTC, which needs no GPU: in threads, ahead of need, with a disk cache."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tunedinia_power.errors import CompileError, TunediniaError
from tunedinia_power.gpu.binary_cache import Binary, load_binary, save_binary
from tunedinia_power.gpu.compile_pool import spare_cores
from tunedinia_power.gpu.nvrtc_library import load_suitable_nvrtc, nvrtc
from tunedinia_power.gpu.source_text import SourceText

_CACHE_FORMAT = 3
_MOST_THREADS = 16


@dataclass(frozen=True, slots=True)
class KernelResources:
    registers: int
    spill_bytes: int
    static_shared_bytes: int


@dataclass(frozen=True, slots=True)
class Cubin:
    image: bytes
    kernels: Mapping[str, KernelResources]
    log: str = field(default="", compare=False)


def nvrtc_version() -> tuple[int, int]:
    load_suitable_nvrtc()
    try:
        major, minor = _call("nvrtcVersion")
    except RuntimeError as error:
        raise TunediniaError(
            f"NVRTC could not be loaded; install this package's cu12 or cu13 extra to match the driver ({error})"
        ) from error
    return int(major), int(minor)


class Built(NamedTuple):
    ptx: str
    cubin: bytes
    log: str
    symbol: str


def compile_cubin(source: SourceText | str, defines: Mapping[str, int], compute_capability: int) -> Cubin:
    return compile_ptx(source, {name: int(value) for name, value in defines.items()}, compute_capability)[1]


def compile_ptx(
    source: SourceText | str, defines: Mapping[str, object], compute_capability: int | str
) -> tuple[str, Cubin]:
    """The PTX and its cubin. The capability may have a suffix, as in "90a"."""
    source = SourceText(source) if isinstance(source, str) else source
    options = [f"--gpu-architecture=sm_{compute_capability}", "--std=c++17", "--ptxas-options=-v"]
    options += [f"--include-path={folder}" for folder in source.folders]
    # Not -D, which would also reach NVRTC's built-in header, where a name such as `width` is an argument.
    text = "".join(f"#define {name} {value}\n" for name, value in defines.items()) + "#line 1\n" + source.text
    built = run_nvrtc(text.encode(errors="surrogateescape"), source.name, options)
    return built.ptx, Cubin(built.cubin, parse_resources(built.log), built.log)


def run_nvrtc(text: bytes, file_name: str, options: Sequence[str], kernel: str = "") -> Built:
    """`kernel` is a C++ name, such as that of a template's instance, whose symbol is wanted."""
    if nvrtc_version() >= (12, 9):
        options = [*options, "--no-cache"]  # A hit in NVRTC's own cache comes without the resource report.
    (program,) = _call("nvrtcCreateProgram", text, file_name.encode(), 0, [], [])
    try:
        if kernel:
            _call("nvrtcAddNameExpression", program, kernel.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = _fetch("ProgramLog", program).replace(b"\0", b"").decode(errors="replace")
        if int(status):
            raise CompileError(f"compilation failed with {status.name}: {log.strip()}")
        symbol = _call("nvrtcGetLoweredName", program, kernel.encode())[0].decode() if kernel else ""
        return Built(_fetch("PTX", program).rstrip(b"\0").decode(), _fetch("CUBIN", program), log, symbol)
    finally:
        _call("nvrtcDestroyProgram", program)


class Compiler:
    """Compiles variants of one source. Those that differ only in macros that it cannot see share a cubin."""

    def __init__(self, source: SourceText | str, compute_capability: int) -> None:
        self._source = SourceText(source) if isinstance(source, str) else source
        self._compute_capability = compute_capability
        self._identity = json.dumps([_CACHE_FORMAT, nvrtc_version(), compute_capability, self._source.sha256])
        self._jobs: dict[str, Future[Cubin]] = {}
        # NVRTC releases the GIL.
        self._pool = ThreadPoolExecutor(min(_MOST_THREADS, spare_cores()), thread_name_prefix="nvrtc")

    def start(self, defines: Mapping[str, int]) -> Future[Cubin]:
        used = {name: value for name, value in sorted(defines.items()) if self._source.can_see(name)}
        key = hashlib.sha256((self._identity + repr([(name, int(used[name])) for name in used])).encode()).hexdigest()
        if key not in self._jobs:
            self._jobs[key] = self._pool.submit(self._build, used, key)
        return self._jobs[key]

    def get(self, defines: Mapping[str, int]) -> Cubin:
        return self.start(defines).result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _build(self, defines: Mapping[str, int], key: str) -> Cubin:
        if cached := load_binary(key):
            return Cubin(cached.image, parse_resources(cached.log), cached.log)
        cubin = compile_cubin(self._source, defines, self._compute_capability)
        save_binary(key, Binary(cubin.image, cubin.log))
        return cubin


def parse_resources(log: str) -> dict[str, KernelResources]:
    """From the report that ptxas gives with -v."""

    def number(pattern: str, report: str) -> int:
        found = re.search(pattern, report)
        return int(found[1]) if found else 0

    _, *parts = re.split(r"Compiling entry function '(\w+)'", log)
    return {
        name: KernelResources(
            registers=number(r"Used (\d+) registers", report),
            spill_bytes=number(r"(\d+) bytes spill stores", report),
            static_shared_bytes=number(r"(\d+) bytes smem", report),
        )
        for name, report in zip(parts[::2], parts[1::2], strict=True)
    }


def _fetch(what: str, program: Any) -> bytes:
    (size,) = _call(f"nvrtcGet{what}Size", program)
    contents = b" " * size if size > 1 else bytes(2)  # The bindings write in place, and CPython shares 1-byte objects.
    if size > 1:
        _call(f"nvrtcGet{what}", program, contents)
    return contents


def _call(function: str, *arguments: Any) -> list[Any]:
    status, *values = getattr(nvrtc, function)(*arguments)
    if int(status):
        raise CompileError(f"{function} failed with {status.name}")
    return list(values)
