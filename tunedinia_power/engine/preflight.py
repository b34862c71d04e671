"""Refusing a problem that is too big before it is generated or read, and before a worker is started."""

import logging
from collections.abc import Sequence

from tunedinia_power.apps.memory import require_host_memory
from tunedinia_power.apps.reading import guess_extent
from tunedinia_power.apps.registry import load_app
from tunedinia_power.gpu.device import find_device
from tunedinia_power.workloads.app_problem import ProblemSpec

_SMALL_BYTES = 1 << 22


def check_memory(spec: ProblemSpec, device: int | None) -> None:
    """With no device, only the host's memory counts."""
    if any(path.is_fifo() or path.is_char_device() for path in spec.inputs):
        return  # A pipe can be read only once.
    app = load_app(spec.app)
    app.footprint(spec.inputs, spec.settings(app)).require(None if device is None else find_device(device).limits)
    # Reading a small file finds all its faults at once.
    if spec.inputs and sum(guess_extent(path).bytes for path in spec.inputs) < _SMALL_BYTES:
        logging.disable(logging.WARNING)  # Its notes come when it is loaded for real.
        try:
            spec.load(app)
        finally:
            logging.disable(logging.NOTSET)


def check_host_holds_all(specs: Sequence[ProblemSpec]) -> None:
    apps = [load_app(spec.app) for spec in specs]
    footprints = [app.footprint(spec.inputs, spec.settings(app)) for app, spec in zip(apps, specs, strict=True)]
    require_host_memory(sum(each.host_bytes for each in footprints), " with ".join(each.what for each in footprints))
