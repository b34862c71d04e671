"""Work that repeats in step with a sensor which looks at single instants."""

import pytest

from tests.observers.support import STREAM, launcher, open_meter, read
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.timer import Work

pytestmark = pytest.mark.filterwarnings("error")

HEAVY_SHARE = 0.27


def readings(machine, look_period_s, looks, heavy_w, light_w, count=4, **options):
    """Rows of a launch with two phases, and its true energy."""
    machine.gpu.look_period_s, launch_s = look_period_s, looks * look_period_s
    launches = round(0.004 / launch_s)

    def launch(stream):
        for _ in range(launches):
            launcher(machine, HEAVY_SHARE * launch_s, heavy_w)(stream)
            launcher(machine, (1 - HEAVY_SHARE) * launch_s, light_w)(stream)

    meter, rows = open_meter(), []
    read(machine, meter)
    for _ in range(count):
        machine.clock.sleep(0.0213)
        rows.append(meter.read(Work(launch, STREAM, launches), **options).row())
    return rows, launch_s * (HEAVY_SHARE * heavy_w + (1 - HEAVY_SHARE) * light_w)


@pytest.mark.parametrize(
    ("look_period_s", "looks"), [(7.95e-4, 1), (8.2e-4, 1), (8.07e-4, 1 / 2), (8.07e-4, 2 / 3), (8.07e-4, 2)]
)
def test_a_launch_in_step_with_the_sensor_is_read_over_all_of_its_phases(machine, look_period_s, looks):
    rows, energy_j = readings(machine, look_period_s, looks, 470.0, 285.0)
    for row in rows:
        # Either phase alone would be off by -15% or +40%.
        assert row["energy"] == pytest.approx(energy_j, rel=0.06)
        assert row["steady_time"] == pytest.approx(1000 * looks * look_period_s, rel=0.002)
        assert row["power_flags"] == "beat"


@pytest.mark.parametrize("look_period_s", [8.15e-4, 8.24e-4])
def test_a_beat_as_fast_as_the_samples_does_not_pass_for_steady_power(machine, look_period_s):
    looks = 1 / (1 - look_period_s / machine.gpu.sample_period_s)
    rows, energy_j = readings(machine, look_period_s, looks, 470.0, 250.0, count=8)
    assert [row["energy"] for row in rows] == pytest.approx([energy_j] * len(rows), rel=0.04)


@pytest.mark.parametrize("haste", [Haste(), Haste(is_beaten=lambda seconds, watts: False)])
def test_screening_does_not_take_one_phase_for_the_whole(machine, haste):
    rows, energy_j = readings(machine, 8.07e-4, 1, 470.0, 285.0, haste=haste)
    assert [row["energy"] for row in rows] == pytest.approx([energy_j] * len(rows), rel=0.09)


@pytest.mark.parametrize("watts", [200.0, 650.0])
def test_steady_power_in_step_costs_only_the_trial_and_its_pauses_do_not_count(machine, watts):
    rows, energy_j = readings(machine, 8.07e-4, 1, watts, watts, count=10)
    for row in rows:
        assert row["energy"] == pytest.approx(energy_j, rel=0.008)
        assert row["power_window"] < 0.21 and row["power_flags"] == ""


def test_the_rest_in_the_pauses_is_taken_out_of_the_power(machine):
    rows, energy_j = readings(machine, 8.07e-4, 1, 690.0, 560.0, count=12, window_s=2.0)
    assert sum(row["energy"] for row in rows) / len(rows) == pytest.approx(energy_j, rel=0.003)


def test_a_launch_out_of_step_is_never_paused(machine):
    rows, _ = readings(machine, 8.07e-4, 1.23, 400.0, 400.0)
    assert max(row["power_window"] for row in rows) < 0.13
