"""The decorator under Triton's interpreter, and with Triton's real compiler on a simulated GPU."""

import sys
import warnings
from types import SimpleNamespace

import pytest

from tests.fakes import FakeGpu, Load, fake_machine
from tests.workloads.test_function_work import GraphDriver, Torch
from tunedinia_power.errors import InputError
from tunedinia_power.sensors import FunctionSensor
from tunedinia_power.triton import autotune, meters
from tunedinia_power.workloads import function_work
from tunedinia_power.workloads.function_identity import identify

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

pytestmark = pytest.mark.filterwarnings("ignore:power cannot be measured")

N = 96
CONFIGS = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in ((32, 1), (64, 2), (128, 4))]


def accumulate(total, x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr = False):
    tl.static_assert(BLOCK < 1000)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(total + at, at < n) + tl.load(x + at, at < n) + EVEN, at < n)


def grid(meta):
    return (triton.cdiv(N, meta["BLOCK"]),)


def rising_then_falling():
    """A timer by which the second configuration is the fastest."""
    times = iter([2.0, 1.0, 3.0] * 9)
    return lambda launch, quantiles: [launch(), launch(), [next(times)] * 3][-1]


@pytest.fixture(autouse=True)
def new_process(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(meters, "_meters", {})


@pytest.fixture
def interpreted(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return triton.jit(accumulate)


@pytest.mark.parametrize("resets", [dict(reset_to_zero=["total"]), dict(restore_value=["total"])])
def test_it_behaves_as_triton_s_does(interpreted, resets):
    def observed(decorator):
        seen = []
        configs = [
            triton.Config({"BLOCK": block}, pre_hook=lambda given: seen.append((given["BLOCK"], given["n"])))
            for block in (16, 32, 64, 128, 256)
        ]
        pruning = dict(
            early_config_prune=lambda configs, named, **keywords: [each for each in configs[1:] if keywords["n"]],
            perf_model=lambda BLOCK, **_: BLOCK,
            top_k=3,
        )
        inner = triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] != 0})(interpreted)
        kernel = decorator(configs, ["n"], pruning, do_bench=rising_then_falling(), **resets)(inner)
        total, x = torch.ones(N), torch.arange(float(N))
        for n in (N, N, N - 1):
            kernel[grid](total, x, n=n)
        timings = {str(config): times for config, times in kernel.configs_timings.items()}
        return total.tolist(), str(kernel.best_config), list(kernel.cache), timings, seen

    assert observed(autotune) == observed(triton.autotune)


def test_tensors_end_up_as_after_one_call_and_autograd_sees_no_change(interpreted):
    whole, x = torch.ones(2 * N), torch.ones(N, requires_grad=True)
    square = (x * x).sum()
    autotune(CONFIGS, ["n"])(interpreted)[grid](whole[N:], x, N)
    assert whole.tolist() == N * [1] + N * [2]
    with torch.inference_mode():
        made_for_inference = torch.zeros(4, N)[1]
    from tunedinia_power.triton.tensors import Snapshot

    Snapshot([x, (made_for_inference, torch.ones(1).expand(5), None), torch.empty(0)]).restore()
    square.backward()


def test_with_no_sensor_it_warns_once_and_tunes_for_time(interpreted):
    kernel = autotune(CONFIGS, ["n"])(interpreted)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in (N, N - 1):
            kernel[grid](torch.ones(N), torch.ones(N), n)
    assert sum("tuned for time" in str(each.message) for each in caught) == 1
    assert [tuning.objective for tuning in kernel.tunings.values()] == ["time", "time"]


def test_a_function_s_identity_sees_into_the_kernel_that_it_calls(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    kernel, cdiv = autotune(CONFIGS, ["n"])(triton.jit(accumulate)), triton.cdiv

    def run():
        kernel[(cdiv(N, 32),)]()

    before = identify(run)
    kernel.fn._unsafe_update_src(kernel.fn.src.replace("+ EVEN", "- EVEN"))
    assert before.unseen is None and "tl.store" in before.source and identify(run).sha256 != before.sha256


def test_mistakes_are_raised(interpreted):
    with pytest.raises(InputError, match="objective must be"):
        autotune(CONFIGS, ["n"], objective="power")
    with pytest.raises(ValueError, match="Conflicting meta-parameters"):
        autotune(CONFIGS, ["n"])(interpreted)[grid](torch.ones(N), torch.ones(N), N, BLOCK=32)


LOADS = {1: Load(1.1e-4, 300), 2: Load(1.02e-4, 400), 4: Load(1e-4, 500)}


@pytest.fixture
def simulated(monkeypatch, tmp_path_factory):
    """Triton's driver and `torch.cuda`, on the fake machine. A kernel's load follows from its warps."""
    from triton.backends.compiler import GPUTarget

    from tunedinia_power.triton import autotuner

    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "compiled"))
    with fake_machine(FakeGpu(), driver_class=GraphDriver) as machine:
        cuda, machine.launches = Torch(machine.driver), 0
        cuda.is_current_stream_capturing = lambda: False

        def launcher(source, metadata):
            def launch(x, y, z, stream, *_):
                machine.launches += 1
                machine.driver.enqueue(stream, lambda: LOADS[metadata.num_warps])

            return launch

        active = SimpleNamespace(
            get_current_device=lambda: 0,
            set_current_device=lambda ordinal: None,
            get_current_stream=lambda ordinal: cuda.current,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            launcher_cls=launcher,
            utils=SimpleNamespace(
                load_binary=lambda *_: (None, 1, 32, 0, 1024),
                get_device_properties=lambda ordinal: {"max_shared_mem": 1 << 17},
            ),
        )
        monkeypatch.setattr(type(triton.runtime.driver), "active", property(lambda _: active), raising=False)
        monkeypatch.setattr(autotuner, "torch", SimpleNamespace(cuda=cuda, Tensor=torch.Tensor))
        monkeypatch.setattr(function_work, "_torch", lambda: cuda)
        monkeypatch.delitem(sys.modules, "cupy", raising=False)
        yield machine


def tuned(**options):
    kernel = autotune([*CONFIGS, triton.Config({"BLOCK": 1024})], ["n"], **options)(triton.jit(accumulate))
    kernel[grid](torch.ones(N), torch.ones(N), N)
    (tuning,) = kernel.tunings.values()
    return kernel.best_config.num_warps, tuning


def test_each_goal_keeps_its_own_winner_and_the_next_process_measures_nothing(simulated):
    goals = {1: {}, 2: dict(max_slowdown=5), 4: dict(objective="time")}
    found = {warps: tuned(**goal) for warps, goal in goals.items()}
    assert all(winner == warps and not tuning.from_disk for warps, (winner, tuning) in found.items())
    lean = found[1][1]
    assert lean.against_fastest.energy.value == pytest.approx(0.66, rel=0.02) and lean.times_ms[3] == float("inf")
    assert len(meters._meters) == 1 and found[2][1].seconds < lean.seconds - 0.5
    simulated.launches = 0
    assert [tuned(**goal)[0] for goal in goals.values()] == list(goals) and simulated.launches == len(goals)
    assert not tuned(objective="time", cache_results=False)[1].from_disk


def test_forks_compile_everything_and_the_program_only_loads_it(simulated, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "empty"))
    found_in_cache = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda cache_hit, **_: found_in_cache.append(cache_hit))
    assert tuned(objective="time")[0] == 4
    assert found_in_cache == [True] * len(CONFIGS)


def test_a_flush_is_measured_and_stated(simulated):
    simulated.gpu.l2_bytes = 1024
    warm, flushed = (tuned(objective="time", cold_l2=cold)[1] for cold in (False, True))
    assert "L2 cache flushed" in str(flushed) and flushed.times_ms[0] == pytest.approx(
        warm.times_ms[0] + 0.02, rel=0.01
    )


def test_a_sensor_that_dies_does_not_stop_the_program(simulated):
    dies_s = simulated.clock.time_s + 0.5
    with pytest.warns(UserWarning, match="tuned for time.*ZeroDivisionError"):
        winner, tuning = tuned(sensor=FunctionSensor(power_w=lambda: 300 / (simulated.clock.time_s < dies_s)))
    assert (winner, tuning.objective) == (4, "time")
