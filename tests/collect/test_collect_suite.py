"""The specimens of `model collect`, without a GPU."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.emulator.executor import SMALL_GPU, CpuExecutor
from tunedinia_power.apps.registry import APP_NAMES, load_app
from tunedinia_power.collect import applications, suite
from tunedinia_power.collect.collection import Order, collect
from tunedinia_power.collect.recipes import FAMILIES, MIXES, OPERATION_CYCLES, PATTERNS, PIPELINES, RECIPES, Reach
from tunedinia_power.collect.specimen import load_inputs
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.plan import Plan, Repeat, View
from tunedinia_power.gpu.textures import Texture
from tunedinia_power.predict.models.ptx.program import Program

FOLDER = Path(suite.__file__).parent
DEVICE = replace(SMALL_GPU, l2_bytes=2**16)
NOISE = 2 * np.random.default_rng(0).random(suite.largest_floats(DEVICE), np.float32) - 1
# What the CPU cannot run is left out by the source; the rest has these names for its fast functions.
PRELUDE = "#define __sinf __builtin_sinf\n#define __expf __builtin_expf\n#define tanhf __builtin_tanhf\n"
PRELUDE += "#define atomicExch(address, value) __atomic_exchange_n(address, value, __ATOMIC_RELAXED)\n"
ACCUMULATING = ("reduce_histogram", "tally", "scatter", "queue_filter")


def run(executor, launch, count):
    arguments = tuple(np.uint64(0) if isinstance(each, Texture) else each for each in launch.arguments)
    executor.upload({"noise": NOISE})
    executor.run(Plan((replace(launch, arguments=arguments),)))
    return executor.read(View(launch.arguments[1], (count,)))


def test_the_suite_is_broad_and_every_operation_serves_two_families():
    assert len({*(str(mix.defines) for mix in MIXES), *PATTERNS}) == len(MIXES) + len(PATTERNS) >= 49
    assert not set(FAMILIES) & set(APP_NAMES)
    for operation in OPERATION_CYCLES:
        families = {mix.name.partition("_")[0] for mix in MIXES if mix.defines[operation]}
        assert len(families) >= 2 or operation == "FP32_ADDS", operation  # Every load feeds an addition.


def test_kernels_meant_for_dram_move_more_than_the_cache_holds():
    for mix in (mix for mix in MIXES if mix.reach is Reach.DRAM):
        accesses = max(mix.defines[name] for name in ("READS", "WRITES", "TEXTURE_READS"))
        access_bytes = 32 if mix.defines["SCATTERED"] else 4 * mix.defines["WORDS"]
        for _, launch in suite.mix_launches(mix, H100):
            assert launch.grid[0] * launch.block[0] * launch.arguments[-1] * accesses * access_bytes > 4 * H100.l2_bytes


@pytest.mark.parametrize(("words", "scattered"), [(4, 0), (1, 1)])
def test_the_mix_stays_in_bounds_and_its_values_stay_alive(words, scattered):
    defines = MIXES[0].defines | dict.fromkeys(OPERATION_CYCLES, 6)
    defines |= dict(WORDS=words, SCATTERED=scattered, BANK_STRIDE=8, HALF_FMAS=0)
    defines |= dict(SHARED_READS=16, SHARED_ATOMICS=0, GLOBAL_ATOMICS=0) if words == 4 else dict(WRITES=0)
    mix = replace(MIXES[0], defines=defines, reach=Reach.DRAM)
    _, launch = next(suite.mix_launches(replace(mix, defines=defines | dict(TEXTURE_READS=0)), DEVICE))
    launch = replace(launch, grid=(2,), block=(64,), arguments=(*launch.arguments[:-1], 200))
    sums = run(
        CpuExecutor(PRELUDE + (FOLDER / "mix.cu").read_text().replace('#include "halves.cuh"', ""), defines),
        launch,
        128,
    )
    assert words == 1 or (np.isfinite(sums).all() and len(set(sums)) > 100)


def test_the_patterns_stay_in_bounds():
    executor = CpuExecutor(PRELUDE + (FOLDER / "patterns.cu").read_text(), {})
    for pattern in (pattern for pattern in PATTERNS if not pattern.name.startswith("image") and pattern.narrow is None):
        _, launch = list(suite.pattern_launches(pattern, DEVICE))[4]
        launch = replace(launch, grid=(min(launch.grid[0], 64 * 64 // launch.block[0]),))
        first = run(executor, launch, 1)
        assert pattern.name.startswith(ACCUMULATING) or np.isfinite(first).all(), pattern.name


@pytest.mark.parametrize("device", [H100, DEVICE])
def test_a_pipeline_s_tiles_lie_within_its_input(device):
    numbers = {"noise": 4, "halves": 2, "bfloats": 2}
    for pipeline in (each for each in PIPELINES if each.defines["FETCH"]):
        for _, launch in suite.pipeline_launches(pipeline, device):
            source, _, mask, _ = launch.arguments
            reach_bytes = (int(mask) + 1) * pipeline.defines["TILE_BYTES"] // 2
            assert reach_bytes <= numbers[source.name] * suite.largest_floats(device) and launch.block[0] in (128, 256)


@pytest.mark.parametrize(
    ("capability", "left_out"), [(75, "copy_asynchronous"), (89, "copy_bulk"), (120, "wgmma_half")]
)
def test_a_gpu_gets_the_kernels_whose_instructions_it_has(capability, left_out, tmp_path):
    family = left_out.partition("_")[0]
    prepared = suite.prepare_suite([family], 1, replace(H100, compute_capability=capability), tmp_path)
    assert f"{left_out}: this GPU lacks its instructions" in prepared.skipped
    assert all("lacks" in line for line in prepared.skipped) and all(recipe.runs_on(90) for recipe in RECIPES)


def test_an_app_gives_its_baseline_first_and_other_configurations_after(tmp_path, monkeypatch):
    app = load_app("hotspot")
    small = replace(app, settings=tuple(replace(each, default=min(each.default, 64)) for each in app.settings))
    monkeypatch.setattr(applications, "load_app", lambda name: small)
    baseline, other = applications.prepare_app("hotspot", 2, H100, tmp_path).specimens
    assert baseline.kernel == "hotspot_step" and other.shape != baseline.shape
    assert Program(baseline.ptx).mix(baseline.plan.steps[0].kernel)["global_loads"] == 6
    assert baseline.plan.steps[0].threads_per_block == 256
    assert set(load_inputs(baseline.inputs)) == {"temp", "power"}


def test_a_loop_that_the_device_steers_is_unrolled_for_the_profiler(tmp_path, monkeypatch):
    app = load_app("bfs")
    settings = tuple(replace(each, default=50) if each.name == "nodes" else each for each in app.settings)
    monkeypatch.setattr(applications, "load_app", lambda name: replace(app, settings=settings))
    specimens = applications.prepare_app("bfs", 4, H100, tmp_path).specimens
    assert {specimen.kernel for specimen in specimens} == {"bfs_label", "bfs_search"}
    assert not any(isinstance(step, Repeat) for specimen in specimens for step in specimen.plan.steps)


@pytest.mark.gpu
def test_collecting_on_a_gpu(tmp_path):
    order = Order(tmp_path / "set.csv", families=["permute"], shapes=1, window_s=0.1, counters="none")
    collected = collect(order, print)
    assert not collected.skipped and [row["power"] > 5 for row in collected.rows] == [True, True]
