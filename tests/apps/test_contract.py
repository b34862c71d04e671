"""What every app promises. Adding an app to the registry adds it here."""

from dataclasses import replace

import numpy as np
import pytest

from tests.apps.support import covering_sample, default_problem, executor_for
from tests.emulator.executor import CpuExecutor
from tunedinia_power.apps.registry import APP_NAMES, load_app
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import WrongAnswerError
from tunedinia_power.gpu.compiler import Compiler
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.occupancy import refusal
from tunedinia_power.gpu.plan import execute
from tunedinia_power.gpu.source_text import SourceText

T4 = replace(
    H100,
    compute_capability=75,
    sm_count=40,
    threads_per_sm=1024,
    shared_bytes_per_block=65536,
    shared_bytes_per_sm=65536,
)


@pytest.fixture(scope="module", params=APP_NAMES)
def app(request):
    return load_app(request.param)


@pytest.fixture(scope="module")
def problem(app):
    return default_problem(app.name)


@pytest.fixture(scope="module")
def small(app, problem):
    return app.small_problem(problem)


@pytest.fixture(scope="module")
def expected(app, small):
    return app.expected(small)


def test_the_space_holds_the_baseline_and_uses_every_value(app, problem):
    stages = [app.configurations(problem, H100, stage) for stage in app.stages]
    assert all(app.baseline in configs for configs in stages)
    used = {item for configs in stages for config in configs for item in config.items()}
    assert used == {(each.name, value) for each in app.parameters for value in each.values}


def test_the_families_hold_all_that_fits_once(app, problem):
    for stage in app.stages if len(app.families) > 1 else ():
        configs = app.configurations(problem, H100, stage)
        listed = {tuple(config.values()) for config in configs}
        assert len(listed) == len(configs)
        for config in configs[::17]:
            for each in (each for each in app.parameters if each.stage == stage):
                for other in (config | {each.name: value} for value in each.values):
                    assert app.fits(other, problem, H100) == (tuple(other.values()) in listed), other


def test_every_parameter_has_a_meaning_and_every_choice_its_labels(app):
    for each in app.parameters:
        is_choice = each.values == tuple(range(len(each.values)))
        assert each.meaning and len(each.labels) == (len(each.values) if is_choice else 0), each.name


def test_stage_parameters_carry_their_prefix(app):
    assert all(each.name.startswith(each.stage) for each in app.parameters)


def test_the_small_problem_shares_the_full_problem_s_cubins(app, problem, small):
    assert app.constants(small) == app.constants(problem)
    assert app.size(small) != app.size(problem)


def test_every_output_has_a_reference_and_a_tolerance(app, problem, small, expected):
    for config in covering_sample(app, problem):
        for each in (small, problem):
            assert set(app.plan(config, each, H100).outputs) == set(expected) == set(app.tolerances(each))


def test_the_cost_is_stated(app, problem):
    cost = app.cost(app.baseline, problem)
    assert cost.memory_bytes > 0 and cost.flop >= 0 and cost.units >= 1


def test_the_check_rejects_zeros_and_shifted_answers(app, small, expected):
    check_outputs(expected, expected, app.tolerances(small))
    name = max(expected, key=lambda name: expected[name].size)
    for wrong in (np.zeros_like(expected[name]), np.roll(expected[name], 1)):
        with pytest.raises(WrongAnswerError, match=name):
            check_outputs(expected | {name: wrong}, expected, app.tolerances(small))


def test_the_kernels_are_right_on_the_cpu_and_on_replay(app, problem, small, expected):
    for config in covering_sample(app, problem, keep=lambda config: not app.needs_hardware(config)):
        print(config)
        executor = CpuExecutor.for_app(app, config, small)
        plan = app.plan(config, small, executor.device)
        check_outputs(execute(executor, plan), expected, app.tolerances(small))
        for view in plan.outputs.values():
            executor.poison(view.buffer)
        executor.backwards = True
        check_outputs(execute(executor, plan), expected, app.tolerances(small))


@pytest.mark.parametrize(("device", "count"), [(H100, 3), (T4, 1)], ids=["H100", "T4"])
def test_nvrtc_compiles_the_kernels(app, problem, device, count):
    compiler = Compiler(SourceText.of_file(app.kernels), device.compute_capability)
    for config in covering_sample(app, problem, device)[1 : 1 + count]:
        cubin = compiler.get(app.defines(config, problem))
        assert {launch.kernel for launch in app.plan(config, problem, device).launches()} <= set(cubin.kernels)
    assert (
        refusal(app.plan(app.baseline, problem, device), compiler.get(app.defines(app.baseline, problem)), device)
        is None
    )


@pytest.mark.gpu
def test_variants_that_need_hardware_are_right_on_the_gpu(app, problem, small, expected):
    stages = [app.configurations(problem, H100, stage) for stage in app.stages]
    marked = [config for configs in stages for config in configs if app.needs_hardware(config)]
    for config in [app.baseline, *marked[:: max(1, len(marked) // 3)]]:
        executor = executor_for("gpu", app, config, small)
        if app.fits(config, problem, executor.device):
            outputs = execute(executor, app.plan(config, small, executor.device))
            check_outputs(outputs, expected, app.tolerances(small))
