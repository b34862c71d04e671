"""nw as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.nw import files, space
from tunedinia_power.apps.nw.alignment import optimal_alignment
from tunedinia_power.apps.nw.blosum import ALPHABET, BLOSUM62
from tunedinia_power.apps.nw.problem import Pair, small_problem
from tunedinia_power.apps.nw.reference import score_matrix
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import (
    Argument,
    Buffer,
    Executor,
    Fill,
    Input,
    Launch,
    Plan,
    Step,
    View,
    ceil_div,
    execute,
    round_up,
)
from tunedinia_power.gpu.tolerance import EXACT

_NO_LETTER = len(ALPHABET)
_NOT_READY = 0xFFFFFFFF
_OPERATIONS_PER_CELL = 5


def _padded_shape(pair: Pair) -> tuple[int, int]:
    """Rows start on 128-byte lines, and come in whole handoffs."""
    rows, cols = pair.shape
    return round_up(rows, 32), round_up(cols, 32)


def inputs(pair: Pair) -> Arrays:
    down, across = (
        np.pad(letters, (1, padded - 1 - letters.size), constant_values=_NO_LETTER)
        for letters, padded in zip((pair.a, pair.b), _padded_shape(pair), strict=True)
    )
    return {"down": down, "across": across, "blosum": BLOSUM62}


def plan(config: Config, pair: Pair, _: DeviceLimits) -> Plan:
    padded_rows, pitch = _padded_shape(pair)
    score = Buffer("score", "int32", padded_rows * pitch)
    arguments = (Input("down"), Input("across"), Input("blosum"), score, *pair.shape, pitch, pair.penalty)
    steps = (_tile_steps if config["wavefront"] == space.TILES else _strip_steps)(config, pair, arguments)
    return Plan(tuple(steps), {"score": View(score, pair.shape, pitch)})


def _tile_steps(config: Config, pair: Pair, arguments: tuple[Argument, ...]) -> list[Step]:
    side = config["block_size_x"]
    tiles_down, tiles_across = ceil_div(pair.a.size, side), ceil_div(pair.b.size, side)
    steps: list[Step] = []
    for diagonal in range(tiles_down + tiles_across - 1):
        first, last = max(0, diagonal - tiles_across + 1), min(diagonal, tiles_down - 1)
        steps.append(Launch("nw_tiles", (last - first + 1,), (side,), (*arguments, first, diagonal)))
    return steps


def _strip_steps(config: Config, pair: Pair, arguments: tuple[Argument, ...]) -> list[Step]:
    edge_rows, threads = _padded_shape(pair)[0], config["block_size_x"]
    strips = ceil_div(pair.shape[1], 32 * config["cols_per_thread"])
    # The ticket counter follows the edges, so that one fill resets both.
    edges = Buffer("edges", "int32", strips * edge_rows + 1)
    arguments += (edges.at(strips * edge_rows), edges, edge_rows)
    grid = (ceil_div(strips, space.strips_per_block(config)),)
    return [Fill(edges, _NOT_READY), Launch("nw_strips", grid, (threads,), arguments, space.strip_shared_bytes(config))]


def cost(_: Config, pair: Pair) -> Cost:
    rows, cols = pair.shape
    return Cost(memory_bytes=4 * rows * cols + rows + cols, flop=_OPERATIONS_PER_CELL * pair.a.size * pair.b.size)


def _solution(pair: Pair, outputs: Arrays) -> Arrays:
    score = outputs["score"]
    return {
        "a": pair.a.astype(np.int32),
        "b": pair.b.astype(np.int32),
        "score": score,
        "last_row": score[-1],
        "last_col": score[:, -1],
        "row_sums": score.sum(axis=1, dtype=np.int64),
    }


def solve(executor: Executor, config: Config, pair: Pair) -> Arrays:
    return _solution(pair, execute(executor, plan(config, pair, executor.device)))


def describe(pair: Pair, solution: Arrays) -> str:
    alignment = optimal_alignment(pair, solution["score"])
    lines = [
        f"{pair.a.size} × {pair.b.size} residues, gap penalty {pair.penalty}: score {solution['score'][-1, -1]}.",
        f"An optimal alignment has {len(alignment.marks)} columns, {alignment.marks.count('|')} identical "
        f"and {alignment.marks.count(' ')} with a gap.",
    ]
    if pair.records:
        lines += [f"{name}: {record.title}" for name, record in zip("ab", pair.records, strict=True)]
        for start in range(0, len(alignment.marks), files.LINE_RESIDUES):
            piece = slice(start, start + files.LINE_RESIDUES)
            lines += ["", f"a  {alignment.a[piece]}", f"   {alignment.marks[piece]}", f"b  {alignment.b[piece]}"]
    return "\n".join(lines)


APP = App(
    name="nw",
    summary="Needleman–Wunsch alignment of two protein sequences: a wavefront",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    settings=(
        Setting("n", 16384, "length of both generated sequences", sizing=True),
        Setting("penalty", 10, "cost of each residue that faces a gap", minimum=0),
        seed_setting("the generated sequences", default=7),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda pair: (pair.a.size, pair.b.size),
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=score_matrix,
    tolerances=lambda _: {"score": EXACT},
    solve=solve,
    reference=lambda pair: _solution(pair, score_matrix(pair)),
    write=files.write,
    describe=describe,
)
