"""Gain steps as plans for the device."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.apps.contract import Arrays, Config
from tunedinia_power.apps.streamcluster import space
from tunedinia_power.apps.streamcluster.search import Schedule, Start
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import (
    Argument,
    Buffer,
    Executor,
    Fill,
    Input,
    Launch,
    Plan,
    Repeat,
    Step,
    View,
    ceil_div,
    execute,
    round_up,
)

_DISTANCE_THREADS = 128
_MOST_SHARED_SUMS = 32
_STATIC_SHARED_BYTES = 64
_ROUNDS_PER_TURN = 8
"""A turn of a repeat costs more than a launch that finds nothing left to do."""
_PROGRESS = Buffer("progress", "int32", 8)
_RUNNING = _PROGRESS.at(2)
_SPARE_LANDMARKS = 24
"""A last pass loads past its candidates and drops what it finds. A wider one runs on into the next row."""


def schedule_inputs(schedule: Schedule) -> Arrays:
    return {"step_candidate": schedule.candidate, "step_price": schedule.price}


class Planner:
    """Lays out one list of points."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self._seeds = np.flatnonzero(start.assign == np.arange(start.assign.size)).astype(np.int32)
        self._pitch = round_up(len(start.points), 32)
        landmarks = start.candidates.size + self._seeds.size
        self._landmark_pitch = round_up(landmarks + _SPARE_LANDMARKS, 4)
        self._slots = landmarks + 1
        self._point_arguments: tuple[Argument, ...] = (
            *(Input(name) for name in ("coordinates", "weights", "landmarks")),
            *(self._pitch, self._landmark_pitch, start.points.shape[1]),
        )
        self._cost = Buffer("cost", "float32", self._pitch)
        self._slot = Buffer("slot", "int32", self._pitch)
        self._centre = Buffer("centre", "int32", self._slots)

    def inputs(self) -> Arrays:
        start = self._start
        padding = (0, self._pitch - len(start.points))
        landmarks = start.points[np.concatenate([start.candidates, self._seeds])]
        return {
            "coordinates": _by_dimension(start.points, self._pitch),
            "weights": np.pad(start.weights, padding),
            # With a spare row, for the widest passes to run on into.
            "landmarks": np.pad(_by_dimension(landmarks, self._landmark_pitch), ((0, 1), (0, 0))),
            "candidate_point": start.candidates,
            "seed_point": self._seeds,
            "seed_slot": np.pad(np.searchsorted(self._seeds, start.assign).astype(np.int32), padding),
        }

    def plan(self, config: Config, steps: int, device: DeviceLimits, *, resume: bool = False) -> Plan:
        """With `resume`, it goes on from the state and the distances that the last plan left."""
        threads, count = config["block_size_x"], len(self._start.points)
        table_rows = self._start.candidates.size if config["keep_distances"] else 2
        table = Buffer("table", "float32", table_rows * self._pitch)
        sums = Buffer("sums", "float64", (1 + self._slots) * config["lookahead"])
        assign = Buffer("assign", "int32", self._pitch)
        gain, k_after = Buffer("gain", "float64", steps), Buffer("k_after", "int32", steps)

        points_per_block = round_up(ceil_div(self._pitch, device.sm_count), 32)
        room = (device.shared_bytes_per_block - _STATIC_SHARED_BYTES) // (8 * threads)
        shared_sums = min(room, 1 + self._slots, _MOST_SHARED_SUMS)
        arguments: tuple[Argument, ...] = (
            *self._point_arguments,
            *(Input(name) for name in ("candidate_point", "step_candidate", "step_price")),
            *(table, self._cost, self._slot, self._centre, Buffer("closing", "int32", self._slots), sums, _PROGRESS),
            *(assign, gain, k_after, steps, points_per_block, shared_sums),
        )
        grid = (ceil_div(self._pitch, points_per_block),)
        launch = Launch("gain_rounds", grid, (threads,), arguments, 8 * threads * shared_sums)
        opening = (
            (Fill(_PROGRESS, 0, words=2), Fill(_RUNNING, 1, words=1)) if resume else self._open(config, table, sums)
        )
        outputs = {"assign": View(assign, (count,)), "cost": View(self._cost, (count,))}
        outputs |= {"gain": View(gain, (steps,)), "k_after": View(k_after, (steps,))}
        return Plan((*opening, *_rounds(config, launch, steps)), outputs)

    def _open(self, config: Config, table: Buffer, sums: Buffer) -> tuple[Launch, ...]:
        candidates, block = self._start.candidates.size, (_DISTANCE_THREADS,)
        state = (Input("seed_slot"), Input("seed_point"), self._cost, self._slot, self._centre, sums, _PROGRESS)
        arguments = (*self._point_arguments, *state, candidates, self._seeds.size, self._slots)
        start = Launch("start", (ceil_div(self._pitch, _DISTANCE_THREADS),), block, arguments)
        if not config["keep_distances"]:
            return (start,)
        passes = ceil_div(candidates, config["candidates_per_pass"])
        grid = (passes * ceil_div(self._pitch, _DISTANCE_THREADS * config["points_per_thread"]),)
        return start, Launch("fill_table", grid, block, (*self._point_arguments, table, candidates))


def _by_dimension(points: NDArray[np.float32], pitch: int) -> NDArray[np.float32]:
    transposed = np.zeros((points.shape[1], pitch), np.float32)
    for first in range(0, len(points), 256):  # In pieces that stay in the cache.
        piece = points[first : first + 256]
        transposed[:, first : first + len(piece)] = piece.T
    return transposed


def _rounds(config: Config, launch: Launch, steps: int) -> tuple[Step, ...]:
    if config["rounds_by"] == space.PERSISTENT:
        return (replace(launch, cooperative=True),)
    follower = replace(launch, overlap=config["rounds_by"] == space.OVERLAPPED)
    # Only the device knows how many rounds there are: one for each `lookahead` steps at least, and one to finish.
    certain = (launch, *[follower] * ceil_div(steps, config["lookahead"]))
    if config["lookahead"] == 1:
        return certain
    return *certain, Repeat((launch, *[follower] * (_ROUNDS_PER_TURN - 1)), _RUNNING, ceil_div(steps, _ROUNDS_PER_TURN))


class DeviceSearch:
    """Takes gain steps on the device, where the state stays between calls."""

    def __init__(self, executor: Executor, config: Config, start: Start) -> None:
        self._executor, self._config = executor, config
        self._planner = Planner(start)
        self._resume = False
        executor.upload(self._planner.inputs())

    def __call__(self, schedule: Schedule) -> Arrays:
        self._executor.upload(schedule_inputs(schedule))
        plan = self._planner.plan(self._config, schedule.price.size, self._executor.device, resume=self._resume)
        self._resume = True
        return execute(self._executor, plan)
