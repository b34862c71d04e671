"""A kernel in a .cu or .ptx file as a row for the static model. No GPU is needed."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tunedinia_power.errors import CompileError, InputError
from tunedinia_power.gpu.compiler import Cubin, KernelResources
from tunedinia_power.gpu.occupancy import refusal
from tunedinia_power.gpu.plan import Launch, Plan
from tunedinia_power.gpu.ptx import assembled_resources, compile_for_chip, ptx_through_nvcc, target_of
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.predict.models.kinds.static import Static
from tunedinia_power.predict.models.model import Model
from tunedinia_power.predict.models.ptx.launches import all_columns
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.tables.reading import read_text
from tunedinia_power.predict.models.tables.table import Table

HOW_TO_GET_A_MODEL = """Source code needs a static model. For an H100, name none, or h100-static. For your own GPU:
  tunedinia-power model collect --counters none --out gpu.csv   (the only step that needs the GPU)
  tunedinia-power model fit gpu.csv --kind static --out static.json.gz
  tunedinia-power model predict static.json.gz kernel.cu --grid 1024 --block 256"""

_ASSUMED_REGISTERS = 32
_MOST_ERROR_LINES = 5

log = logging.getLogger(__name__)


def is_source(path: Path) -> bool:
    return _suffix(path) in (".cu", ".cuh", ".ptx")


def describe_source(
    model: Model,
    path: Path,
    grid: Sequence[int],
    block: Sequence[int],
    *,
    kernel: str | None = None,
    shared_bytes: int = 0,
    defines: Mapping[str, object] | None = None,
) -> Table:
    """A row for each kernel of the file, or for the one named, compiled for the model's device."""
    device = model.regressor.device if isinstance(model.regressor, Static) else None
    if device is None:
        raise InputError(f"this model cannot read source code. {HOW_TO_GET_A_MODEL}")
    for name, extent in (("--grid", grid), ("--block", block)):
        if not 1 <= len(extent) <= 3 or min(extent) < 1:
            raise InputError(f"{name} takes one to three whole numbers above 0, as in 256 or 32,8")
    ptx, resources = _ptx(path, defines or {}, device.compute_capability)
    try:
        program = Program(ptx)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    rows = []
    for name in _chosen(program, kernel, path):
        if name not in resources:
            log.warning("no nvcc at hand can count the registers of %s; assuming %d", name, _ASSUMED_REGISTERS)
            resources[name] = KernelResources(_ASSUMED_REGISTERS, 0, program.static_shared_bytes(name))
        _check_launch(program, name, block, shared_bytes)
        launch = Launch(name, tuple(grid), tuple(block), (), shared_bytes)
        if reason := refusal(Plan((launch,)), Cubin(b"", resources), device):
            raise InputError(f"{device.name} would refuse this launch: {reason}")
        rows.append({"kernel": name, **all_columns(launch, program, resources[name], device)})
    return Table.of(rows, str(path))


def _check_launch(program: Program, kernel: str, block: Sequence[int], shared_bytes: int) -> None:
    """Triton fixes both in the code, and its users never state them."""
    threads = program.required_threads(kernel)
    if threads and threads != math.prod(block):
        log.warning("%s runs only with %d threads a block, so --block should be that", kernel, threads)
    if not shared_bytes and program.uses_dynamic_shared(kernel):
        log.warning("%s uses dynamic shared memory, taken to be 0 bytes; --shared-bytes gives its size", kernel)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _ptx(path: Path, defines: Mapping[str, object], capability: int) -> tuple[str, dict[str, KernelResources]]:
    text = read_text(path)
    if _suffix(path) != ".ptx":
        try:
            return _compiled(path, text, defines, capability)
        except CompileError as error:
            raise InputError(f"{path} does not compile; --define NAME=VALUE supplies macros.\n{error}") from error
    text = re.sub(r"\r\n?", "\n", text)
    target = target_of(text)
    if target > capability:
        log.warning("%s is for sm_%d, but the prediction is for a GPU of sm_%d", path, target, capability)
    try:
        return text, assembled_resources(text, capability) or {}
    except CompileError as error:
        hint = f"; compile it for sm_{capability}, not sm_{target}" if target > capability else ""
        first_lines = "\n".join(str(error).splitlines()[:_MOST_ERROR_LINES])
        raise InputError(f"{path} does not assemble for the model's GPU{hint}.\n{first_lines}") from error


def _compiled(
    path: Path, source: str, defines: Mapping[str, object], capability: int
) -> tuple[str, dict[str, KernelResources]]:
    try:
        ptx, cubin = compile_for_chip(SourceText(source, path.name, [path.resolve().parent]), defines, capability)
    except CompileError as error:
        whole = ptx_through_nvcc(path, defines, capability)
        if whole is None:
            raise CompileError(f"{error}\nHost code and system headers need nvcc on the PATH") from error
        return whole, assembled_resources(whole, capability) or {}
    return ptx, dict(cubin.kernels)


def _chosen(program: Program, wanted: str | None, path: Path) -> list[str]:
    if not program.kernels:
        raise InputError(f"{path} defines no kernel; a template needs an explicit instantiation")
    if wanted is None:
        return program.kernels
    mangled = re.compile(rf"_Z.*?{len(wanted)}{re.escape(wanted)}")
    if found := [name for name in program.kernels if name == wanted or mangled.match(name)]:
        return found
    raise InputError(f"{path} has no kernel {wanted!r}; it has {', '.join(program.kernels)}")
