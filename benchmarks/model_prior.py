"""Whether the static model's power saves a search any readings, replayed on the apps' recordings. Needs no GPU.

    python benchmarks/model_prior.py APP... [--seeds 20] [--columns FOLDER]

Each app's model is fitted to the shipped set without that app. Compiling and following a recording's code takes some
minutes, and FOLDER keeps the outcome. Every search drops clear losers, and the searches differ as follows:

    as shipped      It has no model.
    prior           The predicted power is its prior.
    figures         It sees the compiler's figures of each candidate, which is the comparison for the next.
    figures, power  The predicted power is one more such figure.
    higher floor    It drops whatever would lose at 85% of the lowest power so far, the comparison for the next.
    model's floor   It drops whatever would lose at 85% of its prediction, scaled to the lowest reading so far.

Readings are the evaluations that were not dropped: their median until one within 3% of the optimum (a miss counts
twice), and until the search stops. `found` is the share of the top 3% by then, and `lost` counts those dropped.
"""

import argparse
import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np
from early_drop import APPS, MOST_EVALUATIONS, Enough, Replayer, Space
from scipy.stats import spearmanr

from tunedinia_power import LearnedSearch
from tunedinia_power.apps.registry import load_app
from tunedinia_power.apps.settings import parse_settings
from tunedinia_power.bridge.live_search import search_live
from tunedinia_power.collect.applications import opening
from tunedinia_power.collect.describe import busiest_launch
from tunedinia_power.engine.dropping import FLOOR_SHARE, DroppingScreener
from tunedinia_power.gpu.compiler import compile_ptx
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.source_text import SourceText
from tunedinia_power.observers.haste import Haste
from tunedinia_power.predict.models import Table, read_table
from tunedinia_power.predict.models.ptx.launches import all_columns
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.shipped import H100_SET
from tunedinia_power.predict.models.training import Training
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.ranking import identity
from tunedinia_power.rows import is_dropped
from tunedinia_power.store.caches import Cache

SEARCHES = ("as shipped", "prior", "figures", "figures, power", "higher floor", "model's floor")
FIGURES = ("registers", "shared_bytes", "threads_per_block", "blocks_per_sm")
HIGHER_FLOOR_SHARE = 0.85


def static_columns(name: str, space: Space, folder: Path | None) -> list[dict[str, float]]:
    app = load_app(name)
    measured = hashlib.sha256(repr((app.source_sha256, list(space.rows))).encode()).hexdigest()
    kept = folder and folder / f"{name}.{measured[:16]}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    rows, began_s = [], time.process_time()
    problem, source = app.load([], parse_settings(app.settings)), SourceText.of_file(app.kernels)
    for row in space.rows.values():
        config = app.baseline | {each: row[each] for each in space.names}
        ptx, cubin = compile_ptx(source, app.defines(config, problem), H100.compute_capability)
        program = Program(ptx)
        launch = busiest_launch(opening(app.plan(config, problem, H100)), program)
        rows.append(all_columns(launch, program, cubin.kernels[launch.kernel], H100))
    print(f"{name}: {(time.process_time() - began_s) / len(rows):.2f} CPU s to compile and follow a configuration")
    if kept:
        folder.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(rows))
    return rows


class Figures:
    """A scout."""

    def __init__(self, space: Space, figures: dict) -> None:
        self._space, self._figures = space, figures

    def prepare(self, configs) -> None:
        pass

    def features(self, config):
        return self._figures[identity(config, self._space.names)]


class FlooredScreener(DroppingScreener):
    def __init__(self, replayer: Replayer, space: Space, watts: dict) -> None:
        super().__init__(replayer, replayer.history, space.configs, space.goal)
        self._names, self._watts, self._read = space.names, watts, []

    def screen(self, config):
        predicted_w, limit_s = self._watts[identity(config, self._names)], self._rule.limit_s()
        if limit_s:
            times_s, powers_w, factors = np.array(self._read).T
            shorter = FLOOR_SHARE * powers_w.min() / (HIGHER_FLOOR_SHARE * predicted_w * factors.min())
            limit_s = max(limit_s * shorter, 1.1 * times_s.min())
        row = self._screener.screen(config, Haste(limit_s))
        if is_dropped(row):
            return self._rule.assumed(row)
        self._rule.learn(row)
        if "power" in row:
            self._read.append((row["time"] / 1000, row["power"], row["power"] / predicted_w))
        return row


def search(kind: str, space: Space, columns: dict, watts: dict, seed: int) -> tuple[int, int, float, int]:
    replayer, options = Replayer(space, MOST_EVALUATIONS), {}
    screener = DroppingScreener(replayer, replayer.history, space.configs, space.goal)
    if kind == "prior":
        rows = [dict(zip(space.names, key, strict=True), time=1.0, energy=each) for key, each in watts.items()]
        options["prior"] = Cache("H100", "prediction", (), "energy", space.configs.used_values(), rows)
    elif kind.startswith("figures"):
        power = {key: {"power": each} if kind.endswith("power") else {} for key, each in watts.items()}
        figures = {key: {name: row[name] for name in FIGURES} | power[key] for key, row in columns.items()}
        options["scout"] = Figures(space, figures)
    elif kind.endswith("floor"):
        screener = FlooredScreener(replayer, space, dict.fromkeys(watts, 1.0) if kind == "higher floor" else watts)
    with suppress(Enough):
        strategy, objectives = LearnedSearch(seed, **options), {"energy": False}
        settings = {"known": [], "budget": None, "seed": seed, "options": {}, "listed": False}
        search_live(screener, space.configs, strategy=strategy, objectives=objectives, **settings)
    dropped = replayer.dropped()
    read = [key for key in replayer.tried if key not in dropped]
    to_top = next((count for count, key in enumerate(read, 1) if key in space.top), 2 * len(read))
    return to_top, len(read), len(space.top & set(read)) / len(space.top), len(space.top & dropped)


def line(kind: str, to_top: float, to_stop: float, found: float, lost: int) -> str:
    return f"  {kind:16}to top {to_top:5.1f}   to stop {to_stop:5.1f}   found {found:4.0%}   lost {lost}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("apps", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--columns", type=Path)
    options = parser.parse_args()
    training, outcomes = Training.of(read_table(H100_SET), "static", None, None), {kind: [] for kind in SEARCHES}
    for name in options.apps:
        space = Space(APPS / name.lower() / "recordings" / f"{name}.json.gz", "energy", Goal("energy"))
        columns = dict(zip(space.rows, static_columns(name, space, options.columns), strict=True))
        model = training.fit(np.flatnonzero(np.array(training.table.text("family")) != name))
        watts = dict(zip(columns, model.predict(Table.of(list(columns.values()))).values.tolist(), strict=True))
        pairs = [(watts[key], row["power"]) for key, row in space.rows.items() if "power" in row]
        print(f"{name}, replayed: the rank correlation of predicted and read power is {spearmanr(pairs)[0]:.2f}")
        for kind, table in outcomes.items():
            runs = (search(kind, space, columns, watts, seed) for seed in range(options.seeds))
            to_top, to_stop, found, lost = zip(*runs, strict=True)
            table.append((median(to_top), median(to_stop), fmean(found), sum(lost)))
            print(line(kind, *table[-1]), flush=True)
    print("all, with geometric means of the counts:")
    for kind, table in outcomes.items():
        to_top, to_stop, found, lost = zip(*table, strict=True)
        print(line(kind, geometric_mean(to_top), geometric_mean(to_stop), fmean(found), sum(lost)))


if __name__ == "__main__":
    main()
