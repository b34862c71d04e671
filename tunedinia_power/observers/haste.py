"""The short cuts that a window may take when it only screens, since whatever matters is measured again in pairs."""

from collections.abc import Callable
from dataclasses import dataclass

from tunedinia_power.observers.estimator import Estimate

_LOOSE_ERROR_IN_PRECISIONS = 2
# The later half of a window counts, so this is about three times the shortest.
_OVERDUE_START_S = 0.15
_OVERDUE_SAMPLES = 7


@dataclass(frozen=True, slots=True)
class Haste:
    limit_s: float | None = None
    """The window is given up if its first launches each take longer."""
    is_beaten: Callable[[float, float], bool] | None = None
    """Whether work that takes at least these seconds and watts is of no interest."""

    def accepts(self, so_far: Estimate, precision: float) -> bool:
        """The power cap is not waited for, since the errors already hold all that it may yet change."""
        if so_far.error <= precision and not so_far.awaits_beat:
            return True
        power = so_far.power
        if self.is_beaten is None or power is None:
            return False
        is_near = so_far.error <= _LOOSE_ERROR_IN_PRECISIONS * precision
        is_overdue = so_far.start_s >= _OVERDUE_START_S and power.sample_count >= _OVERDUE_SAMPLES
        # Noise is left to the paired rounds. Those can take only a few at the cap, so there screening must rank well.
        if is_near and is_overdue and not so_far.awaits_cap and not so_far.awaits_beat:
            return True
        least_s, least_w = so_far.launch_s * (1 - so_far.time_error), power.watts * (1 - power.error)
        return (is_near or is_overdue) and least_w > 0 and self.is_beaten(least_s, least_w)
