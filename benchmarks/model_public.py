"""The models against their targets on published data. Needs no GPU; all parts take about ten minutes on one core.

    python benchmarks/model_public.py DATA [static] [dvfs] [advice] [space]

DATA holds power/alavani-2024, power/hkbu-dvfs and spaces; docs/benchmarks.md says whose they are. Exits with 1
when a target is missed.
"""

import argparse
import math
import sys
from pathlib import Path
from statistics import fmean

import numpy as np

from tunedinia_power.predict.models import evaluate, read_table
from tunedinia_power.predict.models.advice import CAUTION, choose
from tunedinia_power.predict.models.evaluation import ANCHORED, CONSTANT, LEFT_OUT, RANDOM_FOLDS, SAMPLED, score
from tunedinia_power.predict.models.training import Training

# Untuned extra trees: R² by random folds, and the error with kernels left out.
STATIC_BASELINES = {"K80": (0.95, 0.212), "Tesla": (0.97, 0.334), "Ampere": (0.94, 0.392), "AdaLovelace": (0.73, 0.464)}
DVFS_SETS = ("gtx980-low", "gtx980-high", "gtx1080ti", "p100", "v100")
UNTOUCHED_DVFS_SET = "gtx980-2017"
SPACES = (
    *("hotspot_H100", "beamformer_RTX4000Ada", "convolution_milo_A100", "convolution_milo_A4000"),
    *("pnpoly_RTX_3090", "dedispersion_milo_MI250X", "gemm_RTX_3090"),
)
FIFTHS = "a fifth of the kernels left out"
SPACE_SEEDS = range(3)
LIMIT = 1.1
CAUTIONS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)


def verdict(claim: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {claim}", flush=True)
    return met


def dvfs_table(data: Path, name: str):
    return read_table(next((data / "power/hkbu-dvfs").glob(f"{name}*.csv")))


def static(data: Path) -> list[bool]:
    verdicts = []
    for name, (r_squared, error) in STATIC_BASELINES.items():
        scores = evaluate(read_table(data / f"power/alavani-2024/all_merge_df_{name}.csv"), "static").scores
        folds, left_out = scores[RANDOM_FOLDS], scores[LEFT_OUT].mean_error
        claim = (
            f"static {name}: folds {folds.mean_error:.1%}, R² {folds.r_squared:.3f} (trees {r_squared}); "
            f"left out {left_out:.1%} (trees {error:.1%}, a constant {scores[CONSTANT].mean_error:.1%})"
        )
        verdicts.append(verdict(claim, folds.r_squared >= r_squared and left_out < error))
    return verdicts


def dvfs(data: Path) -> list[bool]:
    errors = {}
    for name in (*DVFS_SETS, UNTOUCHED_DVFS_SET):
        table = dvfs_table(data, name)
        errors[name] = {title: each.mean_error for title, each in evaluate(table, "dvfs").scores.items()}
        training = Training.of(table, "dvfs", None, None)
        errors[name][FIFTHS] = score(training.targets, training.held_out(training.families, 5)).mean_error
        print(f"       {name}: " + "; ".join(f"{title} {error:.2%}" for title, error in errors[name].items()))
    verdicts = [
        verdict(f"dvfs {name}, 10-fold: {errors[name][RANDOM_FOLDS]:.2%} (1.5%)", errors[name][RANDOM_FOLDS] <= 0.015)
        for name in DVFS_SETS[:3]
    ]
    for title, target in ((LEFT_OUT, 0.09), (FIFTHS, 0.09), (ANCHORED, 0.04)):
        mean = fmean(errors[name][title] for name in DVFS_SETS)
        verdicts.append(verdict(f"dvfs, mean of five, {title}: {mean:.2%} ({target:.0%})", mean <= target))
    return verdicts


def advice_outcomes(data: Path, name: str) -> dict[float, np.ndarray]:
    """For each caution, a row for each kernel: its true saving, the oracle's, and whether it broke the limit."""
    training = Training.of(dvfs_table(data, name), "dvfs", None, None)
    outcomes = {caution: [] for caution in CAUTIONS}
    for train, test in training.splits(training.families, len(training.table)):
        model, table = training.fit(train), training.table.take(test)
        (outlook,) = model.outlooks(table, anchored=True)
        slowdown = table.numbers("time/ms") / table.numbers("time/ms")[outlook.profile_row]
        saving = 1 - slowdown * table.numbers("power/W") / table.numbers("power/W")[outlook.profile_row]
        settings = list(zip(table.numbers("coreF"), table.numbers("memF"), strict=True))
        for caution, rows in outcomes.items():
            advised = choose(model, outlook, math.log(LIMIT), caution)
            row = settings.index((advised.core_mhz, advised.memory_mhz))
            rows.append((saving[row], saving[slowdown <= LIMIT].max(), slowdown[row] > LIMIT))
    return {caution: np.array(rows) for caution, rows in outcomes.items()}


def summary(rows: np.ndarray) -> str:
    saving, oracle, over = rows.T
    return (
        f"saves {saving.mean():.1%}, {saving.sum() / oracle.sum():.0%} of the oracle's "
        f"({(saving * (1 - over)).sum() / oracle.sum():.0%} without those over), {over.sum():.0f} of {len(over)} over"
    )


def advice(data: Path) -> list[bool]:
    outcomes = {name: advice_outcomes(data, name) for name in (*DVFS_SETS, UNTOUCHED_DVFS_SET)}
    for name, by_caution in outcomes.items():
        print(f"       {name}: {summary(by_caution[CAUTION])}")
    print(f"       five sets, default caution: {summary(np.vstack([outcomes[name][CAUTION] for name in DVFS_SETS]))}")
    # The default caution was set with these sets in view, so the verdict takes each set's from the other four.
    fair = []
    for name in DVFS_SETS:
        others = [outcomes[other] for other in DVFS_SETS if other != name]
        safe = (each for each in CAUTIONS if np.vstack([other[each] for other in others])[:, 2].mean() <= 0.05)
        fair.append(outcomes[name][next(safe, CAUTIONS[-1])])
    saving, oracle, over = np.vstack(fair).T
    claim = f"advice, caution from the other GPUs: {summary(np.vstack(fair))} (75%, at most 5% over)"
    return [verdict(claim, saving.sum() >= 0.75 * oracle.sum() and over.mean() <= 0.05)]


def space(data: Path) -> list[bool]:
    means = []
    for name in SPACES:
        table = read_table(data / f"spaces/{name}.json.gz")
        results = [evaluate(table, "space", seed=seed) for seed in SPACE_SEEDS]
        means.append(fmean(each.scores[SAMPLED].mean_error for each in results))
        print(f"       {name}: {means[-1]:.1%}; intervals hold {fmean(each.coverage for each in results):.0%}")
    return [verdict(f"space, time from a 10% sample: {fmean(means):.2%} (5%)", fmean(means) <= 0.05)]


def main() -> int:
    parts = {part.__name__: part for part in (static, dvfs, advice, space)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    verdicts = [met for name in options.parts or parts for met in parts[name](options.data)]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
