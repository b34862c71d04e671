"""Taking a sensor's lag out of its samples. Pure functions."""

import math

from tunedinia_power.observers.window import Window
from tunedinia_power.sensors.protocol import Sample


def without_lag_w(window: Window, start_s: float, end_s: float) -> list[float]:
    """The samples between two times, less what a first-order filter still holds of the power before the window."""
    samples, response = window.samples_between(start_s, end_s), window.response
    if response is None or not response.lag_s:
        return [sample.watts for sample in samples]
    # The sample before the window can be a period old, and the GPU has mostly rested since.
    if early := window.samples_between(response.delay_s, start_s):
        anchor = early[0]
    elif window.before_w is not None:
        anchor = Sample(response.delay_s, window.before_w)
    else:
        return [sample.watts for sample in samples]
    held = [math.exp((anchor.time_s - sample.time_s) / response.lag_s) for sample in samples]
    return [(sample.watts - share * anchor.watts) / (1 - share) for sample, share in zip(samples, held, strict=True)]
