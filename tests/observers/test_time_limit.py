import pytest

from tests.fakes import fake_machine
from tests.observers.support import STREAM, launcher, open_meter, read
from tunedinia_power.observers.haste import Haste
from tunedinia_power.observers.host_timer import HostTimer
from tunedinia_power.observers.meter import Meter
from tunedinia_power.observers.time_limit import TooSlow
from tunedinia_power.observers.timer import Work
from tunedinia_power.sensors import timebase

LAUNCHES_S = [5e-5, 1e-3, 0.013, 0.2]


@pytest.mark.parametrize("seconds", LAUNCHES_S)
def test_slow_work_is_given_up_early_and_spoils_no_later_reading(machine, seconds):
    meter = open_meter()
    read(machine, meter)
    began_s = timebase.now_s()
    with pytest.raises(TooSlow) as slow:
        read(machine, meter, seconds, 650.0, haste=Haste(0.9 * seconds))
    assert slow.value.launch_s == pytest.approx(seconds, rel=0.005)
    assert timebase.now_s() - began_s < max(0.03, 4.1 * seconds)
    assert read(machine, meter, watts=300.0)["power"] == pytest.approx(300.0, rel=0.015)


@pytest.mark.parametrize("seconds", LAUNCHES_S[1:])
def test_work_within_the_limit_is_read_as_without_one(seconds):
    rows = []
    for limit_s in (None, 1.1 * seconds):
        with fake_machine() as machine:
            meter = open_meter()
            read(machine, meter)
            rows.append(read(machine, meter, seconds, haste=Haste(limit_s)))
    assert rows[0] == rows[1]


@pytest.mark.filterwarnings("ignore:the host could not keep")
def test_a_slow_host_is_not_taken_for_slow_work(machine):
    def launch(stream):
        timebase.sleep(0.001)
        launcher(machine, 1e-5, 300.0)(stream)
        timebase.sleep(0.001)

    meter = open_meter()
    read(machine, meter)
    assert "host_bound" in meter.read(Work(launch, STREAM), haste=Haste(1e-4)).flags


def test_work_on_the_host_is_given_up_unless_one_batch_is_quick_or_it_has_rested(machine):
    meter, stalls_s = Meter(HostTimer(), None, require_power=False), []
    work = Work(lambda stream: timebase.sleep(stalls_s.pop() if stalls_s else 0.002))
    meter.read(work)
    with pytest.raises(TooSlow) as slow:
        meter.read(work, haste=Haste(0.001))
    assert slow.value.launch_s == pytest.approx(0.002, rel=0.1)
    stalls_s.append(0.01)
    assert meter.read(work, haste=Haste(0.003)).estimate.launch_s == pytest.approx(0.002, rel=0.1)
    timebase.sleep(2.0)
    assert meter.read(work, haste=Haste(0.001)).estimate.launch_s == pytest.approx(0.002, rel=0.1)
