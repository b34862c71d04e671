"""gaussian's layout in device memory, and its launches."""

from collections.abc import Iterator

import numpy as np

from tunedinia_power.apps import elimination_flow as flow
from tunedinia_power.apps.contract import Arrays, Config
from tunedinia_power.apps.elimination import PANEL_BLOCK, padded_matrix, padded_shape, tile_shape, update_shared_bytes
from tunedinia_power.apps.gaussian import space
from tunedinia_power.apps.gaussian.problem import System
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Copy, Fill, Input, Launch, Plan, Step, View, ceil_div, round_up

_WARP = 32
_MULTIPLIER_THREADS = 128
# As in the kernels.
_UNSOLVED = 0x7F800001


def inputs(system: System) -> Arrays:
    """The system, padded with equations x = 0 that change nothing else."""
    matrix = padded_matrix(system.matrix)
    return {"matrix": matrix, "rhs": np.pad(system.rhs, (0, len(matrix) - system.n))}


def plan(config: Config, system: System, device: DeviceLimits) -> Plan:
    n = system.n
    rows, pitch = padded_shape(n)
    factors = Buffer("factors", "float32", rows * pitch)
    reduced_rhs, solution = Buffer("reduced_rhs", "float32", rows), Buffer("solution", "float32", rows)
    tickets = Buffer("tickets", "uint32", 1)
    if config["one_launch"]:
        elimination = flow.steps(config, n, device, factors, reduced_rhs)
    else:
        elimination = (_by_columns if space.is_plain(config) else _by_panels)(config, n, factors, reduced_rhs)
    steps = (
        Fill(solution, _UNSOLVED),
        Fill(tickets),
        *elimination,
        Launch(
            "gaussian_substitute", (ceil_div(n, _WARP),), (_WARP,), (factors, reduced_rhs, solution, tickets, pitch)
        ),
    )
    return Plan(
        steps, {"factors": View(factors, (n, n), pitch), "c": View(reduced_rhs, (n,)), "x": View(solution, (n,))}
    )


def _by_columns(config: Config, n: int, factors: Buffer, rhs: Buffer) -> Iterator[Step]:
    _, pitch = padded_shape(n)
    yield Copy(factors, Input("matrix"), factors.nbytes)
    yield Copy(rhs, Input("rhs"), rhs.nbytes)
    for pivot in range(n - 1):
        rest = n - 1 - pivot
        blocks = ceil_div(rest, _MULTIPLIER_THREADS)
        yield Launch("gaussian_multipliers", (blocks,), (_MULTIPLIER_THREADS,), (factors, rhs, n, pitch, pivot))
        yield Launch("gaussian_subtract", _update_grid(config, rest), _update_block(config), (factors, n, pitch, pivot))


def _by_panels(config: Config, n: int, factors: Buffer, reduced_rhs: Buffer) -> Iterator[Step]:
    rows, pitch = padded_shape(n)
    width, overlap = config["panel_width"], bool(config["overlap_launches"])
    extent = round_up(n, width)
    remaining, remaining_rhs = Buffer("remaining", "float32", rows * pitch), Buffer("remaining_rhs", "float32", rows)
    multipliers = Buffer("multipliers", "float32", width * pitch)
    for first in range(0, extent, width):
        matrix, rhs = (remaining, remaining_rhs) if first else (Input("matrix"), Input("rhs"))
        rest = extent - first - width
        yield Launch(
            "gaussian_panel",
            (max(1, ceil_div(rest, config["strip_width"])),),
            PANEL_BLOCK,
            (matrix, rhs, remaining_rhs, factors, reduced_rhs, multipliers, extent, pitch, first),
            overlap=overlap and first > 0,
        )
        if rest:
            yield Launch(
                "gaussian_update",
                _update_grid(config, rest),
                _update_block(config),
                (matrix, remaining, factors, multipliers, extent, pitch, first),
                update_shared_bytes(config),
                overlap=overlap,
            )


def _update_block(config: Config) -> tuple[int, int]:
    return config["block_size_x"], config["block_size_y"]


def _update_grid(config: Config, side: int) -> tuple[int, int]:
    tile_rows, tile_cols = tile_shape(config)
    return ceil_div(side, tile_cols), ceil_div(side, tile_rows)
