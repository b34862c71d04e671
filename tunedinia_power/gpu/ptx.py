"""What only the toolkit's nvcc can do: PTX from a whole program, and the resources of a PTX file. No GPU is needed."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tunedinia_power.errors import CompileError
from tunedinia_power.gpu.compiler import KernelResources, parse_resources

_TOOL_TIMEOUT_S = 300


def ptx_through_nvcc(path: Path, defines: Mapping[str, object], compute_capability: int) -> str | None:
    """For files with host code or system headers, which NVRTC refuses. None where there is no nvcc."""
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.ptx")
        _run([nvcc, "--ptx", f"-arch=sm_{compute_capability}", *_macros(defines), path.resolve(), "-o", output])
        return output.read_text(encoding="utf-8", errors="replace")


def assembled_resources(ptx: str, compute_capability: int) -> dict[str, KernelResources] | None:
    """PTX does not say how many registers a kernel gets. None where there is no assembler to ask."""
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.ptx")
        # The assembler refuses anything but ASCII, even in a comment.
        source.write_text(ptx, encoding="ascii", errors="replace")
        architecture = f"-arch=sm_{compute_capability}"
        return parse_resources(
            _run([nvcc, "--cubin", architecture, "-Xptxas=-v", source, "-o", Path(folder, "out.cubin")])
        )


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
