"""What `./run_tuner.sh` costs in time and host memory, from an empty compile cache and with no prior.

    python benchmarks/tuning_cost.py OUT [ARGUMENTS OF TUNE]

An app's time runs from the end of the one before. Memory is that of all the run's processes together.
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

SAMPLE_PERIOD_S = 0.25


def resident_bytes(process_id):
    """Of a process and its descendants."""
    listing = subprocess.run(["ps", "-eo", "pid=,ppid=,rss="], capture_output=True, text=True, check=True).stdout
    processes = [tuple(map(int, line.split())) for line in listing.splitlines()]
    family = {process_id}
    while children := {own for own, parent, _ in processes if parent in family} - family:
        family |= children
    return 1024 * sum(kib for own, _, kib in processes if own in family)


def benchmark(out, arguments, cache):
    command = [Path(__file__).parents[1] / "run_tuner.sh", *arguments, "--no-prior", "--fresh", "--out", out]
    environment = os.environ | {"XDG_CACHE_HOME": cache, "CUDA_CACHE_PATH": cache, "PYTHONUNBUFFERED": "1"}
    began_s = last_s = time.monotonic()
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    samples, costs = [], []

    def watch_memory():
        while run.poll() is None:
            samples.append(resident_bytes(run.pid))
            time.sleep(SAMPLE_PERIOD_S)

    threading.Thread(target=watch_memory, daemon=True).start()
    for line in run.stdout:
        print(line, end="", flush=True)
        if written := re.match(r"Wrote .* and (.*)\.h$", line):
            now_s = time.monotonic()
            costs.append(f"{Path(written[1]).name:15}{now_s - last_s:6.1f} s{max(samples, default=0) / 2**30:6.2f} GiB")
            last_s = now_s
            samples.clear()
    status = run.wait()
    print("", *costs, f"{'all':15}{time.monotonic() - began_s:6.1f} s, with the report", sep="\n")
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as empty:
        sys.exit(benchmark(options.out, others, empty))
