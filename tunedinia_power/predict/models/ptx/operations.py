"""What one instruction asks of an SM, as far as its name tells."""

import functools
import re
from collections import Counter
from collections.abc import Mapping

from tunedinia_power.predict.models.ptx.program import classify

ARITHMETIC = ("fp32", "fp32_products", "fp64", "fp64_products", "half", "integer", "integer_products", "special")
TENSOR = ("mma", "wgmma", "mma_fp64")
"""In units of a 16 × 8 × 16 product of halves, or of what takes as long: one cycle of an H100's SM."""

_UNIT_PRODUCTS = {"f64": 128, "tf32": 1024, "f16": 2048, "bf16": 2048}
_UNIT_PRODUCTS_OF_BYTES = 4096
_WARPS_IN_A_GROUP = 4
_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
_OPERAND_BITS = {"f64": 64, "f32": 32, "s32": 32, "tf32": 32, "f16": 16, "bf16": 16}
_PASS_BITS = 1024
# These run on the ordinary pipes, and other conversions on that of the special functions.
_QUICK_CONVERSIONS = {("f32", source) for source in ("u32", "s32", "f16", "bf16")} | {
    (result, "f32") for result in ("f16", "bf16", "f16x2", "bf16x2")
}


@functools.cache
def demand_of(parts: tuple[str, ...]) -> Mapping[str, float]:
    """Amounts for a warp. `issued` counts instructions, and `matrix_passes` are those of shared memory."""
    opcode, kinds = parts[0], classify(parts)
    if parts[:2] == ("wgmma", "wait_group"):
        return {"issued": 1, "copy_waits": 1}
    if opcode in ("mma", "wmma", "wgmma"):
        return _tensor(parts)
    if opcode in ("ldmatrix", "stmatrix"):
        return {"issued": 1, "matrix_passes": next((int(part[1]) for part in parts if part in ("x2", "x4")), 1)}
    if (opcode == "cp" and "wait_group" in parts) or (opcode == "mbarrier" and {"try_wait", "test_wait"} & {*parts}):
        return {"issued": 1, "copy_waits": 1}
    if opcode == "cvt" and parts[-2:] in _QUICK_CONVERSIONS:
        kinds = Counter(["integer"])
    amounts: dict[str, float] = {kind: amount for kind, amount in kinds.items() if amount and "bytes" not in kind}
    amounts["issued"] = sum(amounts.values())
    if "fp32" in amounts and "f32" not in parts:
        amounts["half"] = amounts.pop("fp32")
    for pipe in {"fp32", "fp64", "integer"} & amounts.keys():
        if opcode in ("fma", "mul", "mad") or "special" in amounts:
            amounts[f"{pipe}_products"] = amounts[pipe]
    return amounts


def fragment_of(parts: tuple[str, ...]) -> tuple[int, int]:
    """The rows that `wmma.load` or `wmma.store` moves, and the bytes of each."""
    m, n, k = _shape(parts)
    rows, columns = (m, k) if "a" in parts else (k, n) if "b" in parts else (m, n)
    rows, columns = (columns, rows) if "col" in parts else (rows, columns)
    return rows, columns * _OPERAND_BITS.get(parts[-1], 8) // 8


def _shape(parts: tuple[str, ...]) -> tuple[int, ...]:
    return next((tuple(map(int, found.groups())) for found in map(_SHAPE.fullmatch, parts) if found), (0, 0, 0))


def _tensor(parts: tuple[str, ...]) -> dict[str, float]:
    m, n, k = _shape(parts)
    if "load" in parts or "store" in parts:
        rows, row_bytes = fragment_of(parts)
        passes = 8 * rows * row_bytes / _PASS_BITS
        return {"issued": passes, "matrix_passes": passes}
    # The type of the sums comes first, and `wmma` on halves names no other.
    types = [part for part in parts if re.fullmatch(r"(b?f|tf|[sub])\d+|e\dm\d", part)]
    operand = types[1] if len(types) > 2 else "f16"
    units = m * n * k / _UNIT_PRODUCTS.get(operand, _UNIT_PRODUCTS_OF_BYTES) / (2 if "sp" in parts else 1)
    if parts[0] == "wgmma":
        passes = n * k * _OPERAND_BITS.get(operand, 8) / _PASS_BITS
        return {"issued": 1, "wgmma": units / _WARPS_IN_A_GROUP, "matrix_passes": passes / _WARPS_IN_A_GROUP}
    return {"issued": max(1, units / 2), "mma_fp64" if operand == "f64" else "mma": units}
