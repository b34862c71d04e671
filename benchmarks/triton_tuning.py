"""Our Triton decorator beside `triton.autotune`, on the same lists: cold tuning, the picks, and a tuned call's cost.

    python benchmarks/triton_tuning.py [norm:long softmax:short ...] [--stock FILE]

Each side starts with an empty compiler cache. Our first case also pays for our imports and calibration.

Triton's autotuner uses one core and takes minutes, so four of its cases run at once. They take turns on the GPU, and
the wait for a turn is not counted.
"""

import argparse
import fcntl
import json
import multiprocessing
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import triton
from triton_problems import problem

from tunedinia_power import versus
from tunedinia_power.triton import autotune

CASES = [f"{kernel}:{length}" for length in ("long", "short") for kernel in ("norm", "softmax", "matmul", "attention")]
CALLS, REPEATS = 50, 9
STOCK_PROCESSES = 4
TURN = Path(tempfile.gettempdir(), "triton_tuning.lock")


def cold(decorator, posed, configs):
    """The tuned kernel, and the seconds that its first call took."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        began_s = time.perf_counter()
        kernel = decorator(configs, [posed.key])(triton.jit(posed.kernel))
        posed.arguments[0].zero_()
        kernel[posed.grid](*posed.arguments)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - began_s
    answer = posed.answer().float()
    error = (posed.arguments[0] - answer).norm() / answer.norm()
    assert error < 0.01, f"{kernel.best_config} is wrong by {error:.1%}"
    return kernel, seconds


def start_up():
    """Neither side should pay for starting CUDA or Triton."""
    posed = problem("norm", shrink=16)
    cold(triton.autotune, posed, posed.lists["short"][:1])


def stock(case):
    """The place of Triton's pick in the list, and its seconds."""
    name, length = case.split(":")
    posed, waits_s = problem(name), []

    def in_turn(launch, quantiles):
        launch()  # It compiles.
        with TURN.open("w") as turn:
            began_s = time.perf_counter()
            fcntl.flock(turn, fcntl.LOCK_EX)
            waits_s.append(time.perf_counter() - began_s)
            return triton.testing.do_bench(launch, quantiles=quantiles)

    kernel, seconds = cold(partial(triton.autotune, do_bench=in_turn), posed, posed.lists[length])
    return case, {"pick": posed.lists[length].index(kernel.best_config), "seconds": seconds - sum(waits_s)}


def stock_results(cases, path):
    known = json.loads(path.read_text()) if path and path.exists() else {}
    if missing := [case for case in cases if case not in known]:
        with multiprocessing.get_context("spawn").Pool(STOCK_PROCESSES, start_up) as pool:
            for case, found in pool.imap_unordered(stock, missing):
                known[case] = found
                if path:
                    path.write_text(json.dumps(known))
    return known


def host_us(calls):
    """Of each, the least over batches that are too short to fill the GPU's queue."""
    least = dict.fromkeys(calls, float("inf"))
    for _ in range(REPEATS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            began_s = time.perf_counter()
            for _ in range(CALLS):
                call()
            least[name] = min(least[name], 1e6 * (time.perf_counter() - began_s) / CALLS)
    return least


def compare(case, their, options):
    def tell(text):
        print(f"{case}: {text}", flush=True)

    name, length = case.split(":")
    posed = problem(name)
    configs = posed.lists[length]
    ours, our_s = cold(partial(autotune, cache_results=False, cold_l2=options.cold_l2), posed, configs)
    tell(f"ours took {our_s:.1f} s. {next(iter(ours.tunings.values()))}")
    pick = configs[their["pick"]]
    tell(f"Triton took {their['seconds']:.1f} s, {their['seconds'] / our_s:.2f} times as long, and picked {pick}")

    only_the_pick = {"early_config_prune": lambda *_, **__: [pick]}
    theirs, _ = cold(partial(triton.autotune, prune_configs_by=only_the_pick), posed, configs)
    calls = {
        side: partial(kernel[posed.grid], *posed.arguments) for side, kernel in (("triton", theirs), ("ours", ours))
    }
    host = host_us(calls)
    tell(f"a tuned call takes {host['ours']:.2f} µs of the host, and Triton's {host['triton']:.2f} µs")
    if ours.best_config == pick:
        tell("both picked the same, so the saving and the slowdown are 0")
    else:
        tell(versus(calls, deadline_s=options.deadline_s, quiet=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="KERNEL:LIST", help=f"by default all: {' '.join(CASES)}")
    parser.add_argument("--deadline-s", type=float, default=4.0, help="of each paired comparison")
    parser.add_argument("--cold-l2", action="store_true", help="our tuning flushes the L2 cache, as Triton's does")
    parser.add_argument("--stock", type=Path, metavar="FILE", help="keeps Triton's picks and seconds for later runs")
    parser.add_argument("--stock-only", action="store_true", help="stop once Triton's side is done")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {' '.join(CASES)}")
    cases = options.cases or CASES
    theirs = stock_results(cases, options.stock)
    if options.stock_only:
        return
    start_up()
    print(f"{torch.cuda.get_device_name()}, {len(os.sched_getaffinity(0))} cores, Triton {triton.__version__}")
    for case in cases:
        compare(case, theirs[case], options)


if __name__ == "__main__":
    main()
