"""The counters and static models against their targets, on a collected set. Needs no GPU.

    python benchmarks/model_collected.py [SET.csv] [--earlier MODEL...] [--against OTHER.csv]

The default is the shipped H100 set. Three of its families guide no choice of method, so only the last lines of each
kind use them. With --earlier, it only tests those model files, on the families that version 0.1 had no part of.
With --against, it only compares the power of the launches that both sets have. Exits with 1 when a target is missed.
"""

import argparse
import logging
import sys

import numpy as np
from model_public import verdict

from tunedinia_power.apps.registry import APP_NAMES
from tunedinia_power.predict.models import Table, fit, load_model, read_table
from tunedinia_power.predict.models.evaluation import left_out_with_intervals
from tunedinia_power.predict.models.model import Model
from tunedinia_power.predict.models.shipped import H100_SET
from tunedinia_power.predict.models.training import Training

KEPT_OUT = ("hotspot3D", "cfd", "triton_norm")
NEW_APPS = ("pathfinder", "hotspot3D", "nn", "lud", "lavaMD", "cfd")
TRITON = ("triton_norm", "triton_softmax", "triton_matmul", "triton_attention")
ATOMICS = ("atomics", "tally", "scatter", "queue")
TENSOR_CORES = ("mma", "wgmma", "gemm", "fused", "fragment", "triton_matmul", "triton_attention")
TARGETS = {
    "counters": {"all": 0.035},
    "static": {"all": 0.10, "whole apps": 0.13, "atomics": 0.25, "tensor cores": 0.15},
}
LEAST_HELD, MOST_HELD = 0.85, 0.95


def of_families(table: Table, families) -> np.ndarray:
    return np.isin(table.text("family"), families)


def parts(table: Table) -> dict[str, np.ndarray]:
    with_atomics = np.array(["atomics" in kernel or "histogram" in kernel for kernel in table.text("kernel")])
    return {
        "all": np.ones(len(table), bool),
        "whole apps": of_families(table, APP_NAMES),
        "atomics": of_families(table, ATOMICS) | with_atomics,
        "tensor cores": of_families(table, TENSOR_CORES),
        "Triton": of_families(table, TRITON),
    }


def outcome(watts, predicted, low, high, rows) -> tuple[str, float, float]:
    """In words, the mean error, and the share that the intervals hold."""
    rows = rows & np.isfinite(predicted)
    errors, held = np.abs(predicted / watts - 1)[rows], ((low <= watts) & (watts <= high))[rows]
    words = f"{errors.mean():.1%} off, at worst {errors.max():.0%}; the intervals hold {held.sum()} of {rows.sum()}"
    return f"{words} ({held.mean():.0%})", errors.mean(), held.mean()


def unseen(model: Model, table: Table, groups: dict[str, tuple[str, ...]]) -> float:
    """Prints each family and each group, and gives the share that the intervals hold in the last."""
    table = table.take(np.flatnonzero(of_families(table, [name for group in groups.values() for name in group])))
    answer, watts = model.predict(table), table.numbers("power")
    for title, families in ({name: (name,) for name in sorted(set(table.text("family")))} | groups).items():
        rows = of_families(table, families)
        words, _, held = outcome(watts, answer.values, answer.low, answer.high, rows)
        warned = sum(bool(answer.warnings[row]) for row in np.flatnonzero(rows & np.isfinite(answer.values)))
        print(f"       {model.kind}, {title}: {words}; {warned} with a warning")
    return held


def judge(table: Table, kind: str) -> list[bool]:
    guiding = table.take(np.flatnonzero(~of_families(table, KEPT_OUT)))
    training, verdicts = Training.of(guiding, kind, None, None), []
    watts, (predicted, ends) = training.targets, left_out_with_intervals(training)
    for title, rows in (parts(training.table) | {"with a warning": np.array(ends.warnings) != ""}).items():
        if not rows.any():
            continue
        words, error, _ = outcome(watts, predicted, ends.low, ends.high, rows)
        if target := TARGETS[kind].get(title):
            verdicts.append(verdict(f"{kind}, families left out, {title} ({target:.1%}): {words}", error <= target))
        else:
            print(f"       {kind}, families left out, {title}: {words}")
    print(f"       {kind}, the mean as a constant guess: {np.abs(watts.mean() / watts - 1).mean():.1%} off")
    if of_families(table, KEPT_OUT).any():
        held = unseen(fit(guiding, kind), table, {"all that were kept out": KEPT_OUT})
        verdicts.append(verdict(f"{kind}, kept out: the intervals hold {held:.0%}", LEAST_HELD <= held <= MOST_HELD))
    return verdicts


def compare(table: Table, other: Table) -> None:
    ours, theirs = (
        dict(zip(zip(each.text("kernel"), each.text("shape"), strict=True), each.numbers("power"), strict=True))
        for each in (table, other)
    )
    gains = [theirs[launch] / ours[launch] - 1 for launch in ours.keys() & theirs.keys()]
    low, middle, high = np.quantile(gains, [0.25, 0.5, 0.75])
    warmer_c = other.numbers("gpu_temperature").mean() - table.numbers("gpu_temperature").mean()
    print(f"{len(gains)} launches draw {middle:+.1%} in the other set (quartiles {low:+.1%} and {high:+.1%})")
    print(f"Its mean temperature differs by {warmer_c:+.0f} °C")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", nargs="?", default=H100_SET)
    parser.add_argument("--earlier", nargs="+", metavar="MODEL")
    parser.add_argument("--against", metavar="OTHER.csv")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    table = read_table(options.set)
    if options.against:
        compare(table, read_table(options.against))
        return 0
    for path in options.earlier or ():
        unseen(load_model(path), table, {"the six apps": NEW_APPS, "Triton's kernels": TRITON})
    verdicts = [] if options.earlier else [met for kind in TARGETS for met in judge(table, kind)]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
