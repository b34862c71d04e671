"""The short cuts that a window may take when it only screens, since whatever matters is measured again in pairs."""

from collections.abc import Callable
from dataclasses import dataclass

from tunedinia_power.observers.estimator import Estimate

_LOSERS_ERROR_IN_PRECISIONS = 2


@dataclass(frozen=True, slots=True)
class Haste:
    limit_s: float | None = None
    """The window is given up if its first launches each take longer."""
    is_beaten: Callable[[float, float], bool] | None = None
    """Whether work that takes at least these seconds and watts is of no interest."""

    def accepts(self, so_far: Estimate, precision: float) -> bool:
        """The power cap is not waited for, since the errors already hold all that it may yet change."""
        if so_far.error <= precision:
            return True
        if self.is_beaten is None or so_far.power is None or so_far.error > _LOSERS_ERROR_IN_PRECISIONS * precision:
            return False
        return self.is_beaten(so_far.launch_s * (1 - so_far.time_error), so_far.power.watts * (1 - so_far.power.error))
