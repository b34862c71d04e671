"""What is particular to each kind of sensor, and how one is chosen."""

import sys
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest

from tests.fakes.sysfs import ORIN_NANO, AmdTree, JetsonTree, RaplTree, following, put
from tests.observers.support import AVERAGE, COUNTER, INSTANT, SAMPLES, STREAM, launcher, open_meter, read
from tunedinia_power import measure
from tunedinia_power.errors import InputError, NoSensorError
from tunedinia_power.gpu.device import find_device
from tunedinia_power.gpu.foreign import ForeignDevice
from tunedinia_power.observers.reading import MeasurementWarning
from tunedinia_power.sensors import Amd, FunctionSensor, Jetson, Rapl
from tunedinia_power.sensors.choice import open_sensors

pytestmark = pytest.mark.filterwarnings("error")

KINDS = [(RaplTree, Rapl), (JetsonTree, Jetson), (AmdTree, Amd)]


def watts_of(sensor):
    return next(sensor.sources()).begin()


@pytest.mark.parametrize(("tree", "kind"), KINDS)
def test_it_travels_and_is_used_again_after_closing(machine, tmp_path, tree, kind):
    sensor = kind(root=following(machine, tree(tmp_path)))
    for watts in (300.0, 500.0):
        meter = open_meter(sensor=sensor)
        assert read(machine, meter, 0.01, watts)["power"] == pytest.approx(watts, rel=0.04)
        travelled = cloudpickle.loads(cloudpickle.dumps(sensor))
        meter.close()
        assert next(sensor.sources())
        sensor = travelled


@pytest.mark.parametrize(("tree", "kind"), KINDS)
def test_an_absent_or_forbidden_tree_is_explained(machine, tmp_path, monkeypatch, tree, kind):
    with pytest.raises(NoSensorError, match=str(tmp_path)):
        open_meter(sensor=kind())

    def refuse(path):
        raise PermissionError(13, "Permission denied")

    tree(tmp_path)
    monkeypatch.setattr(Path, "read_bytes", refuse)  # Root may read whatever a mode says.
    with pytest.raises(NoSensorError, match=r"may not read .*chmod a\+r"):
        open_meter(sensor=kind())


def test_a_frozen_counter_is_an_error_and_a_frozen_power_is_flagged(machine, tmp_path):
    with pytest.raises(NoSensorError, match=r"'rapl'.*does not count"):
        read(machine, open_meter(sensor=Rapl(RaplTree(tmp_path).root)), 0.02)
    for sensor in (Jetson(JetsonTree(tmp_path).root), Amd(root=AmdTree(tmp_path).root)):
        with pytest.warns(MeasurementWarning, match=f"'{sensor.name}' reads exactly"):
            assert read(machine, open_meter(sensor=sensor), 0.02)["power_flags"] == "sensor_stuck"


def test_rapl_counts_each_zone_once_through_many_wraps(machine, tmp_path):
    following(machine, RaplTree(tmp_path))
    with measure(sensor="rapl") as region:
        launcher(machine, 4.0, 600.0)(STREAM)
    assert region.energy == pytest.approx(2400, rel=0.02)
    assert "rapl: cpu packages and dram" in str(region)


def test_jetson_adds_up_the_module_or_the_rails_that_are_named(tmp_path):
    assert watts_of(Jetson(JetsonTree(tmp_path / "agx").root)) == pytest.approx(10)
    root = JetsonTree(tmp_path / "nano", ORIN_NANO).root
    assert watts_of(Jetson(root)) == pytest.approx(10)
    part = Jetson(root, rails=["VDD_SOC", "VDD_CPU_GPU_CV"])
    assert (watts_of(part), part.scope) == (pytest.approx(8), "jetson rails VDD_CPU_GPU_CV+VDD_SOC")
    with pytest.raises(InputError, match="no rail 'GPU'; choose from VDD_IN"):
        watts_of(Jetson(root, rails="GPU"))
    with pytest.raises(NoSensorError, match=r"rails \(NEW\) make up"):
        watts_of(Jetson(JetsonTree(tmp_path / "new", [{"NEW": 1}]).root))
    old = tmp_path / "old/bus/i2c/drivers/ina3221x/6-0040/iio:device0"
    put(old / "rail_name_0", "POM_5V_IN")
    put(old / "in_power0_input", 4321)
    assert watts_of(Jetson(tmp_path / "old")) == pytest.approx(4.321)


def test_one_of_several_amd_cards_must_be_named(tmp_path):
    AmdTree(tmp_path)
    AmdTree(tmp_path, "0000:c1:00.0", "power1_input").show(222, 0)
    with pytest.raises(NoSensorError, match=r"amd:0000:03:00\.0 or amd:0000:c1:00\.0"):
        watts_of(Amd(root=tmp_path))
    assert watts_of(Amd("C1:00.0", root=tmp_path)) == 222
    with pytest.raises(InputError, match="PCI address"):
        Amd("1")


@pytest.mark.parametrize(("frozen", "method"), [(False, "counter"), (True, "socket")])
def test_amdsmi_is_preferred_and_its_counter_distrusted(machine, monkeypatch, frozen, method):
    gpu, clock, users = machine.gpu, machine.clock, []
    library = SimpleNamespace(
        amdsmi_init=lambda: users.append(1),
        amdsmi_shut_down=users.pop,
        amdsmi_get_processor_handles=lambda: [gpu],
        amdsmi_get_energy_count=lambda _: {
            "energy_accumulator": 77 if frozen else round(gpu.energy_j(clock.time_s) / 15.3e-6),
            "counter_resolution": 15.3,
        },
        amdsmi_get_power_info=lambda _: {
            "current_socket_power": "N/A",
            "average_socket_power": round(machine.nvml.instant_w(gpu)),
        },
    )
    monkeypatch.setitem(sys.modules, "amdsmi", library)
    meter = open_meter(sensor="amd")
    row = read(machine, meter, 0.01)
    meter.close()
    assert (row["power_method"], row["power_flags"], users) == (method, "", [])
    assert row["power"] == pytest.approx(400, rel=0.02)


def test_a_function_that_fails_or_answers_nonsense_is_named(machine):
    with pytest.raises(NoSensorError, match="'wall' raised ZeroDivisionError"):
        open_meter(sensor=FunctionSensor(power_w=lambda: 1 / 0, name="wall"))
    with pytest.raises(InputError, match="must return a number, not '3 W'"):
        open_meter(sensor=FunctionSensor(power_w=lambda: "3 W"))
    for value in (None, float("nan"), -5, 3e6):
        with pytest.raises(NoSensorError, match="no value that can be right"):
            read(machine, open_meter(sensor=FunctionSensor(power_w=lambda value=value: value)), 0.05)
    for arguments in ({}, {"power_w": 3}, {"power_w": float, "period_s": 0}, {"power_w": float, "name": ""}):
        with pytest.raises(InputError):
            FunctionSensor(**arguments)


def test_the_default_suits_the_device(machine, tmp_path):
    def name(device=None, **foreign):
        made = ForeignDevice("X1", **foreign) if foreign else None
        return open_sensors(None, device, required=True, foreign=made)[0].name

    assert (name(find_device()), name(), name(kind="cpu"), name(kind="amd")) == ("nvml", "rapl", "rapl", "amd")
    assert name(kind="nvidia", pci_bus_id=machine.gpu.pci_bus_id) == "nvml"
    with pytest.raises(NoSensorError, match="cover the X1"):
        name(kind="other")
    JetsonTree(tmp_path)
    assert (name(find_device()), name()) == ("nvml", "jetson")
    machine.gpu.missing = {SAMPLES, INSTANT, COUNTER, AVERAGE}
    assert name(find_device()) == "jetson"


@pytest.mark.parametrize("choice", ["nvidia", "", "nvml,", "nvml:x", "rapl:0", Rapl, 3, ["nvml", "rapl", "rapl"]])
def test_a_senseless_choice_is_refused(machine, choice):
    with pytest.raises(InputError, match="sensor"):
        open_meter(sensor=choice)
    assert machine.nvml.users == 0


def test_a_second_sensor_is_recorded_beside_the_first(machine, tmp_path):
    following(machine, RaplTree(tmp_path))
    wall = FunctionSensor(power_w=lambda: 100 + machine.nvml.instant_w(machine.gpu), name="wall", scope="node")
    row = read(machine, open_meter(sensor=[" NVML, rapl", wall]), 0.01)
    assert (row["sensor"], row["sensor_scope_wall"], row["power_flags"]) == ("nvml", "node", "")
    assert [row["energy"], row["energy_rapl"], row["energy_wall"]] == pytest.approx([4, 4, 5], rel=0.03)
    with measure(sensor=["nvml", wall]) as region:
        launcher(machine, 2.0, 400.0)(STREAM)
    assert [region.power, region.beside["wall"].power] == pytest.approx([400, 500], rel=0.04)


def test_a_value_that_has_moved_once_is_not_stuck(machine):
    level = {}
    meter = open_meter(sensor=FunctionSensor(power_w=lambda: level.get("w", 30.0)))
    with pytest.warns(MeasurementWarning, match="stuck"):
        read(machine, meter, 0.02)
    level["w"] = 100.0
    row = read(machine, meter, 0.02)
    assert (row["power"], row["power_flags"]) == (100, "")
