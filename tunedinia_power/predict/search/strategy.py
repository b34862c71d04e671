"""LearnedSearch, a Kernel Tuner strategy in which a model of the results so far picks what to measure."""

import copy
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tunedinia_power.bridge.search import StrategyCall
from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath
from tunedinia_power.predict.scout import Scout
from tunedinia_power.predict.search.criteria import Criteria
from tunedinia_power.predict.search.priors import load_priors
from tunedinia_power.predict.search.report import SearchReport
from tunedinia_power.predict.search.run import SearchRun
from tunedinia_power.rows import Row
from tunedinia_power.store.caches import Cache
from tunedinia_power.store.selection import checked_percent


class LearnedSearch:
    """Pass one as `tune_kernel(strategy=...)`. docs/search.md describes how it works and how well.

    The objectives and the budget (`max_fevals`, `time_limit`) are those given to `tune_kernel`. Without `max_fevals`,
    it stops when the rest of the space is unlikely to hold more of the top. `report` then says what it did.

    Args:
        seed: The same seed and the same measurements give the same search.
        prior: Cache files or results files from another GPU, size or version of the kernel.
        max_slowdown: Only configurations within this percentage of the fastest one's time compete.
        top: Look for all that is within this percentage of the best.
        scout: Compiles ahead of the GPU, and reports what the compiler made of each configuration.
        patience: The most trials that must bring little news before it stops. It is also content with a top this large,
            and spends half of its later trials next to its best.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        prior: FilePath | Cache | Iterable[FilePath | Cache] | None = (),
        max_slowdown: float | None = None,
        top: float = 3.0,
        scout: Scout | None = None,
        patience: int | None = None,
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number of 0 or more, not {seed!r}")
        if patience is not None and (not isinstance(patience, int | np.integer) or patience < 1):
            raise InputError(f"patience must be a whole number of 1 or more, not {patience!r}")
        self.seed, self.patience = int(seed), patience
        self.top = checked_percent("top", top)
        self.max_slowdown = None if max_slowdown is None else checked_percent("max_slowdown", max_slowdown)
        self.report = SearchReport()
        self._scout = scout
        sources = [prior] if isinstance(prior, str | os.PathLike | Cache) else prior or ()
        self._priors = [each for source in sources for each in load_priors(source)]

    def scouted_by(self, scout: Scout | None) -> "LearnedSearch":
        """A copy that compiles ahead through this scout, unless it has one of its own."""
        scouted = copy.copy(self)
        scouted._scout = self._scout or scout
        return scouted

    def tune(self, searchspace: Any, runner: Any, tuning_options: Any) -> list[Row]:
        """Kernel Tuner calls this. The rows that it returns include those that were in the cache already."""
        tuning = StrategyCall(searchspace, runner, tuning_options)
        criteria = Criteria(tuning.objectives, self.top, self.max_slowdown)
        self.report = SearchReport()
        # The matrices are small, and the number of threads would change the rounding, and with it the search.
        with threadpool_limits(1, user_api="blas"):
            return SearchRun(
                tuning, criteria, self._priors, self._scout, self.seed, self.patience, self.report
            ).search()
