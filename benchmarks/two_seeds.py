"""How far apart the winners of two runs of `tune` lie in energy, measured in pairs.

    python benchmarks/two_seeds.py FOLDER OTHER_FOLDER [--deadline 3]

Each folder holds a run of the apps' default problems on this GPU, made with a seed of its own and no shared journal.
Winners that are one configuration take no GPU time. Exits with 1 if any two are over 1.5% apart.
"""

import argparse
import sys
from pathlib import Path

from tunedinia_power.engine.versus import Terms, compare_configurations
from tunedinia_power.gpu.device import find_device
from tunedinia_power.results.ranking import LEANEST, best_row
from tunedinia_power.results.stored import load_runs
from tunedinia_power.workloads.app_problem import ProblemSpec

MOST_APART = 0.015


def winners(folder, device_name):
    runs = [run for run in load_runs(folder, print) if run.device_name == device_name and run.goal == LEANEST]
    return {run.name: {name: best_row(run.rows, LEANEST)[name] for name in run.tune_params} for run in runs}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=2, metavar="FOLDER")
    parser.add_argument("--deadline", type=float, default=3.0, help="seconds for each pair of winners")
    options = parser.parse_args()
    first, second = (winners(folder, find_device(0).limits.name) for folder in options.folders)
    apps = [app for app in first if app in second]
    if not apps:
        parser.error("no app was tuned for energy on this GPU in both folders")

    print("The second winner's energy over the first's, with its 95% interval")
    gaps = [0.0]
    for app in apps:
        if first[app] == second[app]:
            print(f"{app:15}one configuration", flush=True)
            continue
        arms = {"first": first[app], "second": second[app]}
        result = compare_configurations(ProblemSpec(app).build(0), arms, Terms(deadline_s=options.deadline))
        ratio = result["second"].energy
        gaps.append(max(ratio.value, 1 / ratio.value) - 1)
        print(f"{app:15}{ratio}, after {result.seconds:.1f} s", flush=True)
    print(f"The widest gap is {max(gaps):.1%}.")
    return int(max(gaps) > MOST_APART)


if __name__ == "__main__":
    sys.exit(main())
