"""PTX for one GPU: from kernels, or through the toolkit's nvcc from a whole program; and a PTX file's resources."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tunedinia_power.errors import CompileError
from tunedinia_power.gpu.compiler import Cubin, KernelResources, compile_ptx, parse_resources
from tunedinia_power.gpu.source_text import SourceText

_TOOL_TIMEOUT_S = 300
_TARGET = re.compile(r"^(\s*\.target\s+)sm_(\d+)([a-z]?)", re.MULTILINE)
_VERSION = re.compile(r"^(\s*\.version\s+)\S+", re.MULTILINE)
_OLDER_ASSEMBLER = re.compile(r"Unsupported \.version.*current version is '([\d.]+)'")
_FIRST_WITH_OWN_FEATURES = 90


def compile_for_chip(source: SourceText, defines: Mapping[str, object], compute_capability: int) -> tuple[str, Cubin]:
    """The PTX and its cubin, which may use the instructions that only this chip has, such as `wgmma`."""
    return compile_ptx(source, defines, _own_target(compute_capability))


def ptx_through_nvcc(path: Path, defines: Mapping[str, object], compute_capability: int) -> str | None:
    """For files with host code or system headers, which NVRTC refuses. None where there is no nvcc."""
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.ptx")
        architecture = f"-arch=sm_{_own_target(compute_capability)}"
        _run([nvcc, "--ptx", architecture, *_macros(defines), path.resolve(), "-o", output])
        return output.read_text(encoding="utf-8", errors="replace")


def target_of(ptx: str) -> int:
    """The compute capability that it was written for, or 0."""
    found = _TARGET.search(ptx)
    return int(found[2]) if found else 0


def assembled_resources(ptx: str, compute_capability: int) -> dict[str, KernelResources] | None:
    """PTX does not say how many registers a kernel gets. None where there is no assembler, or it is too old.

    The code is assembled for this compute capability, since most code needs nothing of its own target or version.
    """
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return None
    architecture, found = f"sm_{compute_capability}", _TARGET.search(ptx)
    if found and (found[3] or int(found[2]) > compute_capability):
        architecture = f"sm_{_own_target(compute_capability)}"
        ptx = _TARGET.sub(rf"\g<1>{architecture}", ptx)
    try:
        return _assemble(nvcc, ptx, architecture)
    except CompileError as error:
        if not (older := _OLDER_ASSEMBLER.search(str(error))):
            raise
    try:
        return _assemble(nvcc, _VERSION.sub(rf"\g<1>{older[1]}", ptx), architecture)
    except CompileError as error:
        if "not supported on .target" in str(error):
            raise
        return None


def _own_target(compute_capability: int) -> str:
    return f"{compute_capability}{'a' * (compute_capability >= _FIRST_WITH_OWN_FEATURES)}"


def _assemble(nvcc: str, ptx: str, architecture: str) -> dict[str, KernelResources]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.ptx")
        # The assembler refuses anything but ASCII, even in a comment.
        source.write_text(ptx, encoding="ascii", errors="replace")
        command = [nvcc, "--cubin", f"-arch={architecture}", "-Xptxas=-v"]
        return parse_resources(_run([*command, source, "-o", Path(folder, "out.cubin")]))


def _macros(defines: Mapping[str, object]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def _run(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_TOOL_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CompileError(f"{command[0]} did not finish: {error}") from error
    if done.returncode:
        raise CompileError((done.stderr or done.stdout).strip())
    return done.stdout + done.stderr
