"""What `./run_tuner.sh` costs in time and host memory, from an empty compile cache and with no prior.

    python benchmarks/tuning_cost.py OUT [ARGUMENTS OF TUNE]

An app's time runs from the end of the one before. Memory is that of all the run's processes together.
The seconds go to:

    start    taking the device, uploading the problem, and making it unless that was done ahead
    compile  waiting for the compiler, and making launch plans
    verify   checking outputs
    screen   readings and short timings, the warm-up included
    search   the model's choices, and the journal
    confirm  the finalists' paired rounds
    other    starting and ending the worker, and the exports
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

SAMPLE_PERIOD_S = 0.25
ACTIVITIES = ("start", "compile", "verify", "screen", "search", "confirm")
FIRST_APPS = 9


class Lap(NamedTuple):
    app: str
    seconds: float
    peak_bytes: int


def resident_bytes(process_id):
    """Of a process and its descendants."""
    listing = subprocess.run(["ps", "-eo", "pid=,ppid=,rss="], capture_output=True, text=True, check=True).stdout
    processes = [tuple(map(int, line.split())) for line in listing.splitlines()]
    family = {process_id}
    while children := {own for own, parent, _ in processes if parent in family} - family:
        family |= children
    return 1024 * sum(kib for own, _, kib in processes if own in family)


def benchmark(command, cache):
    """The exit status, a lap for each app, and the seconds of it all."""
    environment = os.environ | {"XDG_CACHE_HOME": cache, "CUDA_CACHE_PATH": cache, "PYTHONUNBUFFERED": "1"}
    began_s = last_s = time.monotonic()
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    samples, laps = [], []

    def watch_memory():
        while run.poll() is None:
            samples.append(resident_bytes(run.pid))
            time.sleep(SAMPLE_PERIOD_S)

    threading.Thread(target=watch_memory, daemon=True).start()
    for line in run.stdout:
        print(line, end="", flush=True)
        if written := re.match(r"Wrote .* and (.*)\.h$", line):
            now_s = time.monotonic()
            laps.append(Lap(Path(written[1]).name.partition(".")[0], now_s - last_s, max(samples, default=0)))
            last_s = now_s
            samples.clear()
    return run.wait(), laps, time.monotonic() - began_s


def print_costs(out, laps, whole_s):
    from tunedinia_power.results.outcome import SECONDS_KEY
    from tunedinia_power.results.stored import RUNS_FOLDER, load_cache

    newest_last = sorted(Path(out, RUNS_FOLDER).glob("*.json.gz"), key=lambda path: path.stat().st_mtime)
    runs = {run.name: run for run in (load_cache(path, print) for path in newest_last)}

    def line(title, laps):
        its_runs, total_s = [runs[lap.app] for lap in laps], sum(lap.seconds for lap in laps)
        spent_s = [sum(run.provenance.get(SECONDS_KEY, {}).get(each, 0) for run in its_runs) for each in ACTIVITIES]
        counts = sum(len(run.rows) for run in its_runs), sum(len(run.dropped) for run in its_runs)
        cells = [f"{each:.1f}" for each in (total_s, *spent_s, total_s - sum(spent_s))]
        print_line(title, *cells, *counts, f"{max(lap.peak_bytes for lap in laps) / 2**30:.2f}")

    print()
    print_line("", "seconds", *ACTIVITIES, "other", "tried", "dropped", "GiB")
    for lap in laps:
        line(lap.app, [lap])
    if len(laps) > FIRST_APPS:
        line(f"the first {FIRST_APPS}", laps[:FIRST_APPS])
    line(f"all {len(laps)}", laps)
    print_line("with the report", f"{whole_s:.1f}")


def print_line(title, *cells):
    print(f"{title:16}" + "".join(f"{cell:>8}" for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out")
    options, others = parser.parse_known_args()
    command = [Path(__file__).parents[1] / "run_tuner.sh", *others, "--no-prior", "--fresh", "--out", options.out]
    with tempfile.TemporaryDirectory() as empty:
        status, laps, whole_s = benchmark(command, empty)
    if laps:
        print_costs(options.out, laps, whole_s)
    return status


if __name__ == "__main__":
    sys.exit(main())
