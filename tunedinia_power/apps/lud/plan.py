"""lud's launches."""

from collections.abc import Iterator

import numpy as np

from tunedinia_power.apps import elimination_flow as flow
from tunedinia_power.apps.contract import Arrays, Config
from tunedinia_power.apps.elimination import PANEL_BLOCK, padded_matrix, padded_shape, tile_shape, update_shared_bytes
from tunedinia_power.apps.lud import space
from tunedinia_power.apps.lud.problem import Matrix
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Copy, Input, Launch, Plan, Step, View, ceil_div, round_up


def inputs(matrix: Matrix) -> Arrays:
    """The kernels that gaussian shares take a right-hand side along. Here it is zero."""
    padded = padded_matrix(matrix.values)
    return {"matrix": padded, "rhs": np.zeros(len(padded), np.float32)}


def plan(config: Config, matrix: Matrix, device: DeviceLimits) -> Plan:
    launches = _Launches(config, matrix.n)
    if config["structure"] == space.ONE_LAUNCH:
        steps = flow.steps(config, matrix.n, device, launches.factors, launches.reduced_rhs)
    else:
        steps = launches.by_small_tiles() if config["structure"] == space.SMALL_TILES else launches.by_panels()
    return Plan(tuple(steps), {"LU": View(launches.factors, matrix.values.shape, launches.pitch)})


class _Launches:
    def __init__(self, config: Config, n: int) -> None:
        self.config = config
        self.width = config["panel_width"]
        self.extent = round_up(n, self.width)
        self.overlap = config["structure"] in (space.OVERLAPPED, space.LOOK_AHEAD)
        rows, self.pitch = padded_shape(n)
        self.factors, self.remaining, self.multipliers = (
            Buffer(name, "float32", rows * self.pitch) for name in ("factors", "remaining", "multipliers")
        )
        self.reduced_rhs = Buffer("reduced_rhs", "float32", rows)

    def by_small_tiles(self) -> Iterator[Step]:
        yield Copy(self.factors, Input("matrix"), self.factors.nbytes)
        for first in range(0, self.extent, self.width):
            arguments = (self.factors, self.pitch, first)
            yield Launch("lud_diagonal", (1,), (self.width,), arguments)
            if tiles := (self.extent - first) // self.width - 1:
                yield Launch("lud_perimeter", (tiles,), (2 * self.width,), arguments)
                yield Launch("lud_interior", (tiles, tiles), (self.width, self.width), arguments)

    def by_panels(self) -> Iterator[Step]:
        """Panels come in groups. Each catches up on the pivots that it lacks, and the rest gets a group's at once.

        With look-ahead the rest lags one group behind, and a band of it is updated beside each panel.
        """
        panels = self.config["panels_per_pass"]
        group, look_ahead = panels * self.width, self.config["structure"] == space.LOOK_AHEAD
        for start in range(0, self.extent, group):
            end = min(start + group, self.extent)
            applied = max(0, start - group) if look_ahead else start
            band = round_up(ceil_div(self.extent - end, panels), tile_shape(self.config)[0])
            for index, first in enumerate(range(start, end, self.width)):
                yield from self._update(range(applied, first), first, range(first, first + self.width), self.width)
                yield self._panel(first)
                rows = range(end, self.extent)[index * band : (index + 1) * band]
                yield from self._update(range(applied, start), end, rows, beside_panel=True)
            if not look_ahead:
                yield from self._update(range(start, end), end, range(end, self.extent))

    def _panel(self, first: int) -> Launch:
        strips = ceil_div(self.extent - first - self.width, self.config["strip_width"])
        before = (self.remaining if first else Input("matrix"), Input("rhs"))
        after = (self.reduced_rhs, self.factors, self.reduced_rhs, self.multipliers.at(first * self.pitch))
        arguments = (*before, *after, self.extent, self.pitch, first)
        return Launch("gaussian_panel", (max(1, strips),), PANEL_BLOCK, arguments, overlap=self.overlap and first > 0)

    def _update(
        self, pivots: range, corner: int, band: range, leg_width: int = 0, *, beside_panel: bool = False
    ) -> Iterator[Launch]:
        """Nothing, where there are no pivots or no rows."""
        if not pivots or not band:
            return
        rows, cols = tile_shape(self.config)
        tiles = ceil_div(len(band), rows) * ceil_div(self.extent - corner, cols)
        tiles += ceil_div(self.extent - band.stop, rows) * ceil_div(leg_width, cols)
        operands = (buffer.at(pivots.start * self.pitch) for buffer in (self.factors, self.multipliers))
        arrays = (self.remaining if pivots.start else Input("matrix"), self.remaining, *operands)
        part = (corner, band.start, band.stop, leg_width)
        yield Launch(
            "lud_update",
            (tiles,),
            (self.config["block_size_x"], self.config["block_size_y"]),
            (*arrays, len(pivots), *part, self.extent, self.pitch, int(beside_panel)),
            update_shared_bytes(self.config),
            overlap=self.overlap,
        )
