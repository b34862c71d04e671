"""Which sensors a user's choice means, and which suits what is being measured."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from tunedinia_power.errors import InputError, NoDriverError, NoSensorError
from tunedinia_power.files.system import require_linux
from tunedinia_power.gpu.foreign import ForeignDevice
from tunedinia_power.sensors.amd import Amd
from tunedinia_power.sensors.jetson import Jetson
from tunedinia_power.sensors.protocol import Sensor, SensorChoice
from tunedinia_power.sensors.rapl import Rapl

if TYPE_CHECKING:
    from tunedinia_power.gpu.device import Device
    from tunedinia_power.sensors.nvml import NvmlSensor

_FORMS = "nvml, nvml:NUMBER, amd, amd:PCI_ADDRESS, jetson, jetson:RAIL+RAIL or rapl"


def listed(choice: SensorChoice) -> list[Sensor | str]:
    """The sensors and names in a choice, which are checked as far as that needs no device."""
    if choice is None:
        return []
    parts: list[Sensor | str] = []
    for each in choice if isinstance(choice, Sequence) and not isinstance(choice, str) else [choice]:
        if isinstance(each, str):
            parts += [_checked_name(text) for text in each.split(",")]
        elif isinstance(each, Sensor):
            parts.append(each)
        else:
            raise InputError(
                f"a sensor is a name, or an object such as Rapl() or FunctionSensor(power_w=f), not {each!r}"
            )
    return parts


def open_sensors(
    choice: SensorChoice, device: "Device | None", *, required: bool, foreign: ForeignDevice | None = None
) -> list[Sensor]:
    """The one that gives `energy`, and then those beside it. None at all if the first is missing and not required.

    The work runs on `device`, or else on `foreign`, or else on the host.
    """
    require_linux()
    parts, opened = listed(choice), list[Sensor]()
    try:
        with ExitStack() as stack:
            for sensor in _opened(parts, device, foreign):
                stack.callback(sensor.close)
                opened.append(sensor)
            names = [sensor.name for sensor in opened[1:]]
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise InputError(f"two further sensors are named {twice!r}, so their columns would be too")
            stack.pop_all()
    except NoSensorError:
        if required:
            raise
        return []
    return opened


def _checked_name(text: str) -> str:
    kind, _, detail = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind not in ("nvml", "amd", "jetson", "rapl") or (
        detail and (kind == "rapl" or (kind == "nvml" and not detail.isdecimal()))
    ):
        raise InputError(f"there is no sensor {text.strip()!r}; choose {_FORMS}")
    return f"{kind}:{detail}" if detail else kind


def _opened(parts: list[Sensor | str], device: "Device | None", foreign: ForeignDevice | None) -> Iterator[Sensor]:
    if not parts:
        yield _suitable(device, foreign)
    for part in parts:
        yield part if isinstance(part, Sensor) else _named(part, device, foreign)


def _named(text: str, device: "Device | None", foreign: ForeignDevice | None) -> Sensor:
    kind, _, detail = text.partition(":")
    if kind == "rapl":
        return Rapl()
    if kind == "jetson":
        return Jetson(rails=[rail.strip() for rail in detail.split("+")] if detail else ())
    address = foreign.pci_bus_id if foreign and foreign.kind == {"nvml": "nvidia"}.get(kind, kind) else None
    if kind == "amd":
        return Amd(detail or address)
    return _nvml(int(detail) if detail else device or address)


def _suitable(device: "Device | None", foreign: ForeignDevice | None) -> Sensor:
    jetson = Jetson()
    if device is not None:
        if not jetson.is_present():
            return _nvml(device)
        with suppress(NoSensorError):  # A Jetson can carry a card of its own.
            board = _nvml(device)
            if board.tells_board_power():
                return board
            board.close()
        return jetson
    if foreign is None or foreign.kind == "cpu":
        return jetson if jetson.is_present() else Rapl()
    if foreign.kind == "amd":
        return Amd(foreign.pci_bus_id)
    if foreign.kind == "nvidia" and foreign.pci_bus_id:
        return _nvml(foreign.pci_bus_id)
    raise NoSensorError(f"no sensor is known to cover the {foreign.name}; choose one with sensor=")


def _nvml(gpu: "Device | int | str | None") -> "NvmlSensor":
    """Of a device, CUDA's number for one, a PCI address, or the device in use."""
    from tunedinia_power.gpu.device import find_device
    from tunedinia_power.gpu.replay import default_device
    from tunedinia_power.sensors.nvml import NvmlSensor

    if isinstance(gpu, str):
        return NvmlSensor("", gpu)
    try:
        return NvmlSensor.of(default_device() if gpu is None else find_device(gpu) if isinstance(gpu, int) else gpu)
    except NoDriverError as error:
        raise NoSensorError(str(error)) from error
