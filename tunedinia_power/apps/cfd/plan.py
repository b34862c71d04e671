"""cfd's layout in device memory, and its launches."""

import numpy as np

from tunedinia_power.apps.cfd import space
from tunedinia_power.apps.cfd.mesh import FACES
from tunedinia_power.apps.cfd.problem import FAR_STATE, STAGE_SHARES, Flow
from tunedinia_power.apps.contract import Arrays, Config, Cost
from tunedinia_power.apps.grids import padded_rows, row_pitch
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Argument, Buffer, Copy, Fill, Input, Launch, Plan, Step, View, ceil_div

_COMPONENTS = len(FAR_STATE)
_RECORD = 8  # As in the kernels.
_MESH_WORDS = 17
_FLOP_PER_STAGE = 400
_FACE_WORDS = 4 * FACES
_UNSEEN, _QUEUE_CELLS_PER_THREAD, _WORDS_BESIDE_QUEUE = 0xFFFFFFFF, 8, 33  # As in renumber.cuh.


def inputs(flow: Flow) -> Arrays:
    """All in the mesh's own order. Its faces come by cell, as in its file, and as Rodinia's array for each number."""
    mesh = flow.mesh
    faces, cells = np.empty((mesh.cells, FACES, 4), np.int32), np.zeros((mesh.cells, _RECORD), np.float32)
    faces[..., 0], faces[..., 1:] = mesh.neighbours, mesh.normals.view(np.int32)
    cells[:, :_COMPONENTS], cells[:, _COMPONENTS] = flow.initial.T, mesh.volumes
    planes = np.ascontiguousarray(padded_rows(faces.reshape(mesh.cells, _FACE_WORDS).T))
    return {"cells": cells, "faces": faces, "face_planes": planes}


def _floats_per_cell(config: Config) -> int:
    return _RECORD if config["layout"] == space.RECORDS else _COMPONENTS


def _search(config: Config, cells: int, faces: Buffer, places: Buffer, origins: Buffer) -> list[Step]:
    """Fills in each cell's new number, and by new numbers, each cell's faces and its old number."""
    placed, threads = Buffer("placed", "int32", 1), config["search_threads"]
    blocks = min(config["searches"], ceil_div(cells, threads))
    arguments = (Input("faces"), faces, places, origins, placed, cells, row_pitch(cells))
    shared_bytes = 4 * (_QUEUE_CELLS_PER_THREAD * threads + _WORDS_BESIDE_QUEUE)
    return [Fill(places, _UNSEEN), Fill(placed), Launch("cfd_search", (blocks,), (threads,), arguments, shared_bytes)]


def plan(config: Config, flow: Flow, _: DeviceLimits) -> Plan:
    cells, pitch, block = flow.cells, row_pitch(flow.cells), config["block_size"]
    field, second, third = (Buffer(f"field_{index}", "float32", _floats_per_cell(config) * pitch) for index in range(3))
    fluxes, times = Buffer("fluxes", "float32", _COMPONENTS * pitch), Buffer("times", "float32", cells)
    out, sharing = Buffer("out", "float32", _RECORD * cells), config["threads_per_cell"]
    volumes, searched = Buffer("volumes", "float32", cells), cells * config["renumbered"]
    places, origins = Buffer("places", "int32", searched), Buffer("origins", "int32", searched)
    faces = Buffer("renumbered_faces", "int32", _FACE_WORDS * row_pitch(searched))
    mesh = faces if config["renumbered"] else Input("face_planes")

    def launch(kernel: str, *arguments: Argument, threads_each: int = 1, overlap: bool = False) -> Launch:
        grid = (ceil_div(cells * threads_each, block),)
        return Launch(kernel, grid, (block,), (*arguments, cells, pitch), overlap=overlap)

    def fused_stage(count: int) -> Launch:
        stage, turns = count % len(STAGE_SHARES), (field, second, third, field)
        arguments = (turns[stage], field, turns[stage + 1], mesh, volumes, STAGE_SHARES[stage])
        backwards = config["zigzag"] * (count + 1) % 2
        # The first stage may not load the mesh early, since the launch before writes it.
        overlap = bool(config["overlap_launches"] and count)
        return launch("cfd_stage", *arguments, backwards, threads_each=sharing, overlap=overlap)

    iteration: list[Step]
    if config["fused_stages"]:
        # The direction repeats after two iterations.
        iteration = [fused_stage(1 + count) for count in range(2 * len(STAGE_SHARES))]
        body = [fused_stage(0), *iteration * ceil_div(flow.steps, 2)][: len(STAGE_SHARES) * flow.steps]
    else:
        iteration = [Copy(second, field, field.nbytes), launch("cfd_time_steps", field, volumes, times)]
        for share in STAGE_SHARES:
            iteration.append(launch("cfd_fluxes", field, fluxes, mesh, threads_each=sharing))
            iteration.append(launch("cfd_advance", second, fluxes, times, field, share))
        body = iteration * flow.steps
    start = launch("cfd_start", Input("cells"), places, origins, faces, volumes, field)
    search = _search(config, cells, faces, places, origins) if config["renumbered"] else []
    steps = (*search, start, *body, launch("cfd_finish", field, origins, out))
    return Plan(steps, {"states": View(out, (cells, _COMPONENTS), _RECORD)})


def cost(config: Config, flow: Flow) -> Cost:
    """A stage reads the mesh and the state, and writes the state. Two in three also read the iteration's start."""
    words = len(STAGE_SHARES) * (_MESH_WORDS + 2 * _floats_per_cell(config)) + 2 * _floats_per_cell(config)
    updates = flow.cells * flow.steps
    return Cost(memory_bytes=4 * words * updates, flop=_FLOP_PER_STAGE * len(STAGE_SHARES) * updates)
