import itertools
import json
import math
import warnings

import pytest

from tests.fakes import FakeGpu, Load, fake_machine
from tests.observers.support import AVERAGE, COUNTER, INSTANT, SAMPLES, STREAM, launcher, open_meter, read
from tunedinia_power.errors import InputError, NoSensorError
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.reading import MeasurementWarning
from tunedinia_power.observers.timer import Work

pytestmark = pytest.mark.filterwarnings("error")


def assert_true_to(row, seconds, watts, tolerance=0.015):
    assert row["steady_time"] == pytest.approx(1000 * seconds, rel=0.005)
    assert row["power"] == pytest.approx(watts, rel=tolerance)
    assert row["energy"] == pytest.approx(seconds * watts, rel=row["energy_error"])


@pytest.mark.parametrize("seconds", [5e-5, 1e-3, 0.013, 0.07, 0.4, 4.0])
def test_launches_of_any_length_are_measured(machine, seconds):
    meter = open_meter()
    read(machine, meter, watts=650.0)
    row = read(machine, meter, seconds, 300.0)
    assert_true_to(row, seconds, 300.0)
    assert row["energy_error"] - row["cold_error"] <= 0.04
    assert row["power_window"] <= max(0.14, 4.01 * seconds)


def test_a_row_is_plain_and_says_how_it_was_measured(machine):
    row = read(machine, open_meter())
    assert {type(value) for value in row.values()} == {float, int, str}
    json.dumps(row, allow_nan=False)
    assert row["energy"] == pytest.approx(row["power"] * row["steady_time"] / 1000)
    assert row["edp"] == pytest.approx(row["energy"] * row["steady_time"] / 1000)
    assert row["energy_above_idle"] == pytest.approx(0.270, rel=0.02)
    assert row["power_min"] <= row["power"] <= row["power_max"]
    assert row["power_samples"] >= 2
    assert row["counter_ratio"] == pytest.approx(1, abs=0.03)
    described = {key: row[key] for key in ("power_method", "core_clock", "memory_clock", "gpu_temperature")}
    assert described == {"power_method": "samples", "core_clock": 1980, "memory_clock": 2619, "gpu_temperature": 45}
    assert (row["throttled"], row["other_processes"], row["power_flags"]) == ("", 0, "")


def test_a_long_launch_with_phases_is_averaged_over_whole_launches(machine):
    def launch(stream):
        launcher(machine, 0.3, 600.0)(stream)
        launcher(machine, 0.1, 200.0)(stream)

    row = open_meter().read(Work(launch, STREAM)).row()
    assert_true_to(row, 0.4, 500.0, tolerance=0.03)


@pytest.mark.parametrize("window_s", [None, 0.3])
def test_a_load_over_the_cap_is_read_after_the_cap_has_acted(machine, window_s):
    meter = open_meter()
    row = read(machine, meter, watts=795.0, window_s=window_s)
    assert_true_to(row, 1e-3 * (795 / 700) ** 0.25, 700.0)
    assert row["throttled"] == "power_cap"
    assert row["power_window"] < 1.5
    assert read(machine, meter, watts=670.0)["power_window"] < 0.14


def test_a_load_just_under_the_cap_is_watched_a_little_longer(machine):
    assert 0.25 <= read(machine, open_meter(), watts=693.0)["power_window"] < 0.3


def replay_shape(machine, meter, seconds_and_watts, **options):
    """Read a load that is a function of the time since its first launch."""
    read(machine, meter)
    start_s = machine.clock.time_s

    def launch(stream):
        load = Load(*seconds_and_watts(max(0.0, machine.gpu.busy_until_s - start_s)))
        machine.driver.enqueue(stream, lambda: load)

    return meter.read(Work(launch, STREAM), **options).row()


def test_a_load_that_is_steady_at_the_limit_needs_no_wait_for_the_cap(machine):
    row = read(machine, open_meter(), watts=705.0)
    assert row["power_window"] < 0.3
    assert row["energy"] == pytest.approx(0.7 * (705 / 700) ** 0.25, rel=row["energy_error"] / 2)


def test_a_hunting_cap_is_averaged_over_one_swing(machine):
    machine.gpu.cap_delay_s, machine.gpu.is_capped = math.inf, lambda time_s: True
    row = replay_shape(machine, open_meter(), lambda t: (1e-3, 780.0) if t % 1 < 0.7 else (1.25e-3, 513.3))
    assert row["power"] == pytest.approx(700, rel=0.01)
    assert row["steady_time"] == pytest.approx(1000 / (700 + 240), rel=row["time_error"])
    assert row["power_window"] < 1.4


@pytest.mark.parametrize("phase", range(6))
def test_screening_does_not_wait_for_a_swing_of_a_cap_that_is_hunting_already(machine, phase):
    machine.gpu.cap_delay_s, machine.gpu.is_capped = math.inf, lambda time_s: True

    def swing(time_s):
        share = 1 + 0.04 * math.sin(phase + 2 * math.pi * time_s)
        return 1e-3 / share**0.4, 700 * share

    row = replay_shape(machine, open_meter(), swing, haste=Haste())
    assert row["power_window"] < 0.7 and row["energy_error"] - row["cold_error"] <= 0.04
    assert row["steady_time"] == pytest.approx(1, rel=row["time_error"])
    assert row["energy"] == pytest.approx(0.7, rel=0.02)


@pytest.mark.parametrize(
    ("watts", "is_beaten", "is_brief"), [(735, True, True), (735, False, False), (795, True, False)]
)
def test_a_loser_a_little_over_the_cap_gets_a_brief_reading_with_a_wide_error(machine, watts, is_beaten, is_brief):
    meter = open_meter()
    read(machine, meter)
    row = read(machine, meter, watts=watts, haste=Haste(is_beaten=lambda seconds, watts: is_beaten))
    assert (row["power_window"] < 0.14) == is_brief
    assert row["power_flags"] == "brief" or not is_brief
    assert row["steady_time"] == pytest.approx((watts / 700) ** 0.25, rel=row["time_error"])
    assert row["energy"] == pytest.approx(0.7 * (watts / 700) ** 0.25, rel=row["energy_error"])


def test_a_loser_far_over_the_cap_does_not_wait_for_it(machine):
    meter = open_meter()
    read(machine, meter)
    row = read(machine, meter, watts=795.0, haste=Haste(is_beaten=lambda seconds, watts: True))
    assert row["power_window"] < 0.4 and row["power_flags"] == "brief"


def test_screening_leaves_a_noisy_contender_to_the_paired_rounds(machine):
    meter = open_meter()
    read(machine, meter)
    machine.gpu.noise = 0.05
    rows = [read(machine, meter, haste=Haste(is_beaten=lambda seconds, watts: False)) for _ in range(20)]
    assert max(row["power_window"] for row in rows) < 0.4
    assert {row["power_flags"] for row in rows} == {"", "brief"}
    assert sum(abs(row["power"] / 400 - 1) <= row["energy_error"] for row in rows) >= 16


@pytest.mark.parametrize(("is_beaten", "mean_s"), [(False, 0.105), (True, 0.09)])
def test_screening_takes_out_the_sensors_lag_instead_of_waiting_for_it(machine, is_beaten, mean_s):
    meter, windows_s = open_meter(), []
    read(machine, meter)
    for rest_s, watts in itertools.product((0.0, 0.007, 0.013, 0.05), (600.0, 250.0)):
        machine.clock.sleep(rest_s)
        row = read(machine, meter, watts=watts, haste=Haste(is_beaten=lambda seconds, watts: is_beaten))
        assert_true_to(row, 1e-3, watts)
        windows_s.append(row["power_window"])
    assert sum(windows_s) / len(windows_s) < mean_s


@pytest.mark.parametrize("phase", [0.0, 1.0, 2.0, 4.0, 5.0])
def test_a_sensor_that_beats_against_the_launch_is_waited_out(machine, phase):
    row = replay_shape(machine, open_meter(), lambda t: (8e-4, 400 + 60 * math.sin(phase + 2 * math.pi * t / 0.15)))
    assert row["power"] == pytest.approx(400, rel=row["energy_error"])


def test_a_cap_left_over_from_the_last_load_is_waited_out(machine):
    machine.gpu.cap_release_s = 0.5
    meter = open_meter()
    read(machine, meter, watts=795.0)
    row = read(machine, meter)
    assert_true_to(row, 1e-3, 400.0)
    assert (row["throttled"], row["power_flags"]) == ("", "")
    assert row["power_window"] < 0.7


def test_a_deadline_before_the_cap_acts_shows_in_the_error(machine):
    row = read(machine, open_meter(deadline_s=0.2), watts=795.0)
    assert row["power_flags"] == "imprecise"
    assert row["energy"] == pytest.approx(0.7 * (795 / 700) ** 0.25, rel=row["energy_error"])


def test_a_finer_precision_takes_longer_and_a_deadline_bounds_it(machine):
    fine = read(machine, open_meter(precision=0.02))
    assert fine["energy_error"] - fine["cold_error"] <= 0.02
    assert 0.2 < fine["power_window"] < 1
    unreachable = read(machine, open_meter(precision=0.001, deadline_s=1))
    assert unreachable["power_flags"] == "imprecise"
    assert 1 <= unreachable["power_window"] < 1.1


def test_the_window_is_at_least_as_long_as_asked(machine):
    assert 0.4 <= read(machine, open_meter(), window_s=0.4)["power_window"] < 0.43


def test_a_load_that_is_still_changing_extends_the_window(machine):
    row = replay_shape(machine, open_meter(), lambda t: (1e-3, 200 + 400 * min(1.0, t / 0.3)))
    assert_true_to(row, 1e-3, 600.0, tolerance=0.02)


def test_a_sleeping_gpu_is_woken_before_it_is_read(machine):
    machine.gpu.wake_s = 0.13
    meter = open_meter()
    assert_true_to(read(machine, meter), 1e-3, 400.0)
    machine.clock.sleep(30)
    assert_true_to(read(machine, meter), 1e-3, 400.0)


def test_a_gpu_that_has_done_little_lately_gets_a_wider_error_but_no_longer_window(machine):
    meter = open_meter()
    cold = read(machine, meter)
    read(machine, meter, 0.05, window_s=20)
    warm = read(machine, meter)
    machine.clock.sleep(300)
    assert cold["energy_error"] > 0.05 and cold["power_window"] < 0.14
    assert warm["energy_error"] < 0.035
    assert read(machine, meter)["cold_error"] > 0.025


def test_a_host_that_cannot_keep_up_is_flagged(machine):
    def launch(stream):
        machine.clock.sleep(2e-4)
        launcher(machine, 1e-4, 400.0)(stream)

    with pytest.warns(MeasurementWarning, match="could not keep the GPU busy"):
        assert "host_bound" in open_meter().read(Work(launch, STREAM)).flags


@pytest.mark.parametrize(
    ("missing", "method"),
    [
        ({COUNTER}, "samples"),
        ({SAMPLES}, "instant"),
        ({SAMPLES, INSTANT}, "counter"),
        ({SAMPLES, INSTANT, COUNTER}, "average"),
    ],
)
@pytest.mark.parametrize("refresh_s", [0.02, 0.1, 0.5])
def test_the_best_source_that_answers_is_read_for_as_long_as_it_needs(machine, missing, method, refresh_s):
    machine.gpu.missing, machine.gpu.refresh_s = missing, refresh_s
    meter = open_meter()
    read(machine, meter, 5e-3, 650.0)
    row = read(machine, meter, 5e-3, 250.0, window_s=0.001)
    assert row["power_method"] == method
    assert_true_to(row, 5e-3, 250.0, tolerance=0.03)


def test_the_buffers_period_is_learned(machine):
    machine.gpu.sample_period_s = 0.17
    assert_true_to(read(machine, open_meter()), 1e-3, 400.0)


def test_a_buffer_that_holds_running_means_is_found_out(machine):
    machine.gpu.sample_mean_s = 1.0
    meter = open_meter()
    read(machine, meter, 5e-3, 400.0)
    assert_true_to(read(machine, meter, 5e-3, 440.0), 5e-3, 440.0)


@pytest.mark.parametrize("offset_s", [-3600, 3600])
def test_a_buffer_stamped_by_another_clock_is_not_used(machine, offset_s):
    machine.gpu.sample_clock_offset_s = offset_s
    assert read(machine, open_meter())["power_method"] == "instant"


def test_a_counter_that_is_never_ready_is_passed_over(machine):
    machine.gpu.not_ready = {COUNTER}
    assert "counter_ratio" not in read(machine, open_meter())
    machine.gpu.missing = {SAMPLES, INSTANT}
    assert read(machine, open_meter(), 5e-3)["power_method"] == "average"


@pytest.mark.parametrize("missing", [set(), {SAMPLES, INSTANT}])
def test_a_counter_that_resets_spoils_nothing(machine, missing):
    machine.gpu.missing = missing
    machine.gpu.counter_resets_s = [10.45 + 0.7 * step for step in range(10)]
    meter = open_meter()
    for _ in range(4):
        assert_true_to(read(machine, meter), 1e-3, 400.0, tolerance=0.04)


@pytest.mark.parametrize("gain", [0.6, 1.4])
def test_a_counter_that_disagrees_is_flagged(machine, gain):
    machine.gpu.counter_gain = gain
    with pytest.warns(MeasurementWarning, match="energy counter reads"):
        row = read(machine, open_meter())
    assert row["power_flags"] == "counter_disagrees"
    assert row["counter_ratio"] == pytest.approx(gain, rel=0.02)
    assert row["energy_error"] > 0.38
    assert row["power_window"] < 0.14


def test_a_source_that_falls_silent_is_replaced(machine):
    meter = open_meter()
    read(machine, meter)
    machine.gpu.missing = {SAMPLES}
    row = read(machine, meter, 5e-3)
    assert row["power_method"] == "instant"
    assert_true_to(row, 5e-3, 400.0)
    machine.gpu.missing = {SAMPLES, INSTANT, COUNTER, AVERAGE}
    with pytest.raises(NoSensorError, match="'instant' stopped answering"):
        read(machine, meter, 5e-3)


@pytest.mark.parametrize(
    ("lack", "cause"), [("sensor", "neither power nor"), ("nvml", "did not start"), ("mig", "MIG")]
)
def test_without_power_there_is_an_error_or_time_alone(machine, lack, cause):
    machine.gpu.missing = {SAMPLES, INSTANT, COUNTER, AVERAGE} if lack == "sensor" else set()
    machine.nvml.installed = lack != "nvml"
    machine.gpu.mig = lack == "mig"
    with pytest.raises(NoSensorError, match=f"{cause}.*--objective time"):
        open_meter()
    assert machine.nvml.users == 0
    row = read(machine, open_meter(require_power=False))
    assert row["steady_time"] == pytest.approx(1, rel=row["time_error"])
    assert not {"energy", "power", "edp", "energy_error"} & set(row)


def test_the_sensor_is_that_of_the_cuda_device_whatever_the_order():
    other = FakeGpu(uuid="99999999-2222-3333-4444-555555555555", pci_bus_id="0000:2A:00.0")
    with fake_machine(FakeGpu(), other) as machine:
        machine.driver.visible.reverse()
        assert_true_to(read(machine, open_meter(0)), 1e-3, 400.0)
        assert machine.gpu.busy_until_s == 0


def test_odd_names_and_failing_queries_stop_nothing(machine):
    machine.gpu.name = b"\xf8\x95\xa0 GPU"
    queries = {name for name in dir(machine.nvml) if name.startswith("nvmlDeviceGet")}
    machine.gpu.missing = queries - {SAMPLES}
    row = read(machine, open_meter())
    assert_true_to(row, 1e-3, 400.0)
    assert not {"core_clock", "gpu_temperature", "other_processes"} & set(row)


def test_a_shared_gpu_is_flagged_always_and_warned_of_once(machine):
    machine.gpu.processes = 3
    meter = open_meter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [read(machine, meter) for _ in range(2)]
    assert [(row["other_processes"], row["power_flags"]) for row in rows] == [(2, "shared")] * 2
    assert len(caught) == 1


def test_closing_frees_everything_and_may_be_repeated(machine):
    meter = open_meter()
    read(machine, meter)
    meter.close()
    meter.close()
    assert (machine.nvml.users, machine.driver.events) == (0, {})


@pytest.mark.parametrize(
    "goal", [{"precision": 2}, {"precision": "1%"}, {"deadline_s": 0}, {"deadline_s": float("nan")}]
)
def test_a_senseless_goal_is_refused(machine, goal):
    with pytest.raises(InputError, match=next(iter(goal))):
        open_meter(**goal)
