"""Run each app's winners once, for compute-sanitizer to watch.

    compute-sanitizer --launch-timeout 60 python -m tests.apps.run_winners --full [APP ...]

The winners are the leanest and the fastest of each device in `results/`, and of the shipped recording. No output is
fetched, since initcheck would blame the copy for the padding between its rows.
"""

import argparse
from pathlib import Path

from tests.apps.support import default_problem, executor_for
from tunedinia_power.apps.registry import APP_NAMES, load_app
from tunedinia_power.results.recordings import is_recorded, recorded_best
from tunedinia_power.store.results import read_results


def winners(app):
    configs = [recorded_best(app, objective) for objective in ("energy", "time") if is_recorded(app)]
    for tuning in read_results(f"results/{app.name}.json").tunings:
        configs += [tuning.provenance[title]["tunable_parameters"] for title in ("leanest", "fastest")]
    return [config for index, config in enumerate(configs) if config not in configs[:index]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tuned = [name for name in APP_NAMES if Path(f"results/{name}.json").is_file()]
    parser.add_argument("apps", nargs="*", default=tuned)
    parser.add_argument("--full", action="store_true", help="the default problem too, not only the small one")
    options = parser.parse_args()
    for app in map(load_app, options.apps):
        problem = default_problem(app.name)
        small = app.small_problem(problem)
        for config in winners(app):
            for each in (small, problem) if options.full else (small,):
                executor = executor_for("gpu", app, config, each)
                executor.run(app.plan(config, each, executor.device))
                executor.close()
            print(f"{app.name}: ran", *(f"{name}={value}" for name, value in config.items()), flush=True)
