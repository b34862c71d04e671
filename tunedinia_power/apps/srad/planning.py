"""srad's launches."""

from dataclasses import astuple, dataclass

import numpy as np

from tunedinia_power.apps.contract import Config
from tunedinia_power.apps.srad import space
from tunedinia_power.apps.srad.problem import Image, Region
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Argument, Buffer, Fill, Input, Launch, Plan, Step, View, ceil_div, round_up

_HELPER_THREADS = 256
_HELPER_WARPS_PER_SM = 16
_LEAST_HELPER_ROWS = 4
_NO_REGION = Region(0, 0, 0, 0)
_PLANES = ("north", "south", "west", "east", "conductances")


def pitch_of(image: Image) -> int:
    """Rows start on 128-byte lines, whatever the width."""
    return round_up(image.whole.cols, 32)


def plan(config: Config, image: Image, device: DeviceLimits) -> Plan:
    return _Planner(config, image, device).plan()


@dataclass(frozen=True)
class _Planner:
    config: Config
    image: Image
    device: DeviceLimits

    def plan(self) -> Plan:
        image, pitch = self.image, pitch_of(self.image)
        count, white = np.uint64(image.whole.rows * pitch), float(image.white)
        steps: list[Step] = [Fill(self._moments(0))]
        start: Input | Buffer = Input("pixels")
        if image.variant == "v1":
            start = self._plane("expanded")
            steps.append(_elementwise("srad_expand", int(count), Input("pixels"), start, count, white))
        steps.append(self._sum_region(start, 0))
        if self.config["fused_steps"] > 1:
            steps += self._scout(start)

        done = passes = 0
        while done < image.steps:
            fused = self.config["fused_steps"] if done + self.config["fused_steps"] <= image.steps else 1
            result = self._plane(f"field{passes % 2}")
            steps += self._pass(start, result, done, fused)
            start, done, passes = result, done + fused, passes + 1

        if image.variant == "v1":
            steps.append(_elementwise("srad_compress", int(count), result, count, image.whole.cols, pitch, white))
        q0 = Buffer("q0", "float32", image.steps)
        roi_pixels = np.float64(image.roi.pixels)
        steps.append(_elementwise("srad_speckle", image.steps, self._moments(0), roi_pixels, image.steps, q0))
        outputs = {image.output_name: View(result, image.pixels.shape, pitch), "q0sqr": View(q0, (image.steps,))}
        return Plan(tuple(steps), outputs)

    def _pass(self, before: Input | Buffer, after: Buffer, step: int, fused: int) -> list[Launch]:
        """Take the whole image on by `fused` iterations, and sum the next moments unless they are known."""
        config, whole = self.config, self.image.whole
        arguments = self._arguments(before, after, whole, step)
        needs_moments = config["fused_steps"] == 1 and step + 1 < self.image.steps
        if config["structure"] == space.REGISTER_STRIPS:
            region = self.image.roi if needs_moments else _NO_REGION
            return [self._strips(arguments, whole, config["rows_per_thread"], fused, region)]

        block = (config["block_size_x"], config["block_size_y"])
        grid = (ceil_div(whole.cols, block[0]) * ceil_div(whole.rows, block[1]),)
        if config["structure"] == space.ONE_PASS:
            launches = [Launch("srad_pixels", grid, block, arguments)]
        else:
            arguments += tuple(map(self._plane, _PLANES))
            launches = [Launch(kernel, grid, block, arguments) for kernel in ("srad_conductances", "srad_update")]
        return [*launches, self._sum_region(after, step + 1)] if needs_moments else launches

    def _scout(self, start: Input | Buffer) -> list[Launch]:
        """Learn every iteration's moments from the region's surroundings, treated as an image of their own."""
        area = self.image.roi_surroundings
        strip_rows = self._helper_rows(area, self._kept_cols(1))
        before = start.at(self._offset(area))
        launches = []
        for step in range(self.image.steps - 1):
            after = self._plane(f"field{step % 2}")
            arguments = self._arguments(before, after, area, step)
            launches.append(self._strips(arguments, area, strip_rows, 1, self.image.roi.within(area)))
            before = after
        return launches

    def _strips(self, arguments: tuple[Argument, ...], area: Region, rows: int, fused: int, region: Region) -> Launch:
        threads = self.config["block_size_x"]
        grid = (ceil_div(32 * ceil_div(area.cols, self._kept_cols(fused)) * ceil_div(area.rows, rows), threads),)
        if fused > 1:
            return Launch("srad_fused", grid, (threads,), (*arguments, rows), space.fused_shared_bytes(self.config))
        # The passes over the region's surroundings are so short that the gaps between them would count.
        overlap = area != self.image.whole
        return Launch("srad_strips", grid, (threads,), (*arguments, rows, *astuple(region)), overlap=overlap)

    def _sum_region(self, field: Input | Buffer, step: int) -> Launch:
        roi = self.image.roi
        patch_rows = self._helper_rows(roi, 32)
        threads = round_up(roi.cols, 32) * ceil_div(roi.rows, patch_rows)
        shape = (roi.rows, roi.cols, pitch_of(self.image), patch_rows)
        return _elementwise("srad_moments", threads, field.at(self._offset(roi)), *shape, self._moments(step))

    def _helper_rows(self, area: Region, cols_per_warp: int) -> int:
        """Rows per warp that spread an area over the whole device."""
        warp_rows = area.rows * ceil_div(area.cols, cols_per_warp)
        return min(area.rows, max(_LEAST_HELPER_ROWS, warp_rows // (_HELPER_WARPS_PER_SM * self.device.sm_count)))

    def _kept_cols(self, fused: int) -> int:
        width = self.config["cols_per_thread"]
        return space.kept_lanes(fused, width) * width

    def _arguments(self, before: Input | Buffer, after: Buffer, area: Region, step: int) -> tuple[Argument, ...]:
        image = self.image
        shape = (area.rows, area.cols, pitch_of(image))
        return before, after, *shape, self._moments(step), np.float64(image.roi.pixels), image.lam / 4

    def _offset(self, region: Region) -> int:
        return region.top * pitch_of(self.image) + region.left

    def _plane(self, name: str) -> Buffer:
        return Buffer(name, "float32", self.image.whole.rows * pitch_of(self.image))

    def _moments(self, step: int) -> Buffer:
        return Buffer("moments", "float64", 2 * self.image.steps).at(2 * step)


def _elementwise(kernel: str, threads: int, *arguments: Argument) -> Launch:
    return Launch(kernel, (ceil_div(threads, _HELPER_THREADS),), (_HELPER_THREADS,), arguments)
