"""Dropping clear losers early, replayed on fully measured spaces: the apps' recordings, and public ones in FOLDER.

    python benchmarks/early_drop.py [FOLDER] [--seeds 10] [--objective energy|edp]

FOLDER holds the cache files that docs/screening.md names. The engine's own rule and search run over recorded rows, and
a recorded steady time stands in for the short timing. For each space it prints, all replayed:

    lost     members of the top 3% that were dropped, summed over the searches and over sweeps in random orders
    saved    the share of the search's evaluations that were dropped, and so took no reading
    to top   the median evaluations until one within 3% of the optimum, without and with dropping (a miss counts twice
             the evaluations made)
    to stop  the median evaluations until the search stops by itself, or has made 400
    found    the mean share of the top 3% that it has by then

Exits with 1 if any member is lost.
"""

import argparse
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

import tunedinia_power
from tunedinia_power import LearnedSearch
from tunedinia_power.bridge.live_search import search_live
from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.engine.dropping import DroppingScreener
from tunedinia_power.observers.haste import Haste
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.history import History
from tunedinia_power.results.ranking import identity, value
from tunedinia_power.rows import DROPPED_KEY, ERROR_KEY, Config, Row, objective_value
from tunedinia_power.store.caches import read_cache

APPS = Path(tunedinia_power.__file__).parent / "apps"
PUBLIC = {
    "hotspot_H100": "energy",
    "beamformer_RTX4000Ada": "ps_energy",
    "gemm_A100_pwrlimit_partial": "nvml_energy",
    "vector_add_RTX4000Ada": "energy",
}
MOST_EVALUATIONS = 400


class Space:
    def __init__(self, path: Path, energy_column: str, goal: Goal) -> None:
        cache = read_cache(path)
        self.name, self.names, self.goal = path.name.removesuffix(".json.gz"), list(cache.tune_params), goal
        self.configs = ConfigSpace.of(cache.tune_params, cache.rows)
        self.rows = {identity(row, self.names): self._as_read(row, energy_column) for row in cache.rows}
        limit = 1.03 * min(value(row, goal.objective) for row in self.rows.values())
        self.top = {key for key, row in self.rows.items() if value(row, goal.objective) <= limit}

    def _as_read(self, row: Row, energy_column: str) -> Row:
        config = {name: row[name] for name in self.names}
        time_ms, energy_j = objective_value(row, "time"), objective_value(row, energy_column)
        if time_ms is None or energy_j is None:
            return config | {ERROR_KEY: "failed"}
        errors = {name: row[name] for name in ("energy_error", "time_error") if name in row}
        figures = {"energy": energy_j, "power": 1000 * energy_j / time_ms, "edp": energy_j * time_ms / 1000}
        return config | errors | figures | {"time": time_ms}


class Enough(Exception):
    pass


class Replayer:
    """Stands in for the GPU."""

    def __init__(self, space: Space, most: int) -> None:
        self._space, self._most = space, most
        self.history = History([], space.names, "run", lambda record: None)
        self.tried: dict[tuple[object, ...], None] = {}

    def prepare(self, configs: Sequence[Config]) -> None:
        pass

    def screen(self, config: Config, haste: Haste | None = None) -> Row:
        key = identity(config, self._space.names)
        if key not in self.tried and len(self.tried) == self._most:
            raise Enough
        self.tried[key] = None
        row = self._space.rows[key]
        if haste and haste.limit_s and row.get("time", 0) / 1000 > haste.limit_s:
            row = {**config, "time": row["time"], DROPPED_KEY: True}
            self.history.add_dropped(row)
        else:
            self.history.add(row)
        return row

    def dropped(self) -> set[tuple[object, ...]]:
        return {identity(row, self._space.names) for row in self.history.dropped(self._space.configs)}


class Run(NamedTuple):
    lost: int
    dropped: int
    to_top: int
    to_stop: int
    found: float


def search(space: Space, seed: int, *, dropping: bool) -> Run:
    replayer = Replayer(space, MOST_EVALUATIONS)
    screener = DroppingScreener(replayer, replayer.history, space.configs, space.goal)
    with suppress(Enough):
        search_live(
            screener if dropping else replayer,
            space.configs,
            known=[],
            strategy=LearnedSearch(seed),
            objectives={space.goal.objective: False},
            budget=None,
            seed=seed,
            options={},
            listed=False,
        )
    screener.reconsider()
    tried, dropped = list(replayer.tried), replayer.dropped()
    to_top = next((count for count, key in enumerate(tried, 1) if key in space.top), 2 * len(tried))
    found = len(space.top & set(tried) - dropped) / len(space.top)
    return Run(len(space.top & dropped), len(dropped), to_top, len(tried), found)


def lost_in_a_sweep(space: Space, seed: int) -> int:
    """Every member meets the rule here, and none gets a second chance."""
    replayer = Replayer(space, len(space.configs))
    screener = DroppingScreener(replayer, replayer.history, space.configs, space.goal)
    for config in random.Random(seed).sample(list(space.configs), len(space.configs)):
        screener.screen(config)
    return len(space.top & replayer.dropped())


def spaces(folder: Path | None, goal: Goal) -> Iterator[Space]:
    for path in sorted(APPS.glob("*/recordings/*.json.gz")):
        yield Space(path, "energy", goal)
    for name, column in PUBLIC.items() if folder else ():
        yield Space(Path(folder or "") / f"{name}.json.gz", column, goal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--objective", choices=["energy", "edp"], default="energy")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)

    print(f"{'replayed':28}{'size':>6}{'top':>5}{'lost':>6}{'saved':>7}{'to top':>14}{'to stop':>14}{'found':>12}")
    table, lost, dropped, evaluations = [], 0, 0, 0
    for space in spaces(arguments.folder, Goal(arguments.objective)):
        plain, early = ([search(space, seed, dropping=each) for seed in seeds] for each in (False, True))
        its_lost = sum(run.lost for run in early) + sum(lost_in_a_sweep(space, seed) for seed in seeds)
        its_dropped, its_evaluations = sum(run.dropped for run in early), sum(run.to_stop for run in early)
        lost, dropped, evaluations = lost + its_lost, dropped + its_dropped, evaluations + its_evaluations
        table.append(
            [median(run.to_top for run in runs) for runs in (plain, early)]
            + [median(run.to_stop for run in runs) for runs in (plain, early)]
            + [fmean(run.found for run in runs) for runs in (plain, early)]
        )
        start = f"{space.name:28}{len(space.configs):6}{len(space.top):5}"
        print(f"{start}{its_lost:6}{its_dropped / its_evaluations:7.0%}{columns(table[-1])}", flush=True)
    by_column = list(zip(*table, strict=True))
    means = [*map(geometric_mean, by_column[:4]), *map(fmean, by_column[4:])]
    print(f"{'all (counts: geometric means)':39}{lost:6}{dropped / evaluations:7.0%}{columns(means)}")
    return int(lost > 0)


def columns(figures: Sequence[float]) -> str:
    return "".join(f"{count:7.1f}" for count in figures[:4]) + "".join(f"{share:6.0%}" for share in figures[4:])


if __name__ == "__main__":
    sys.exit(main())
