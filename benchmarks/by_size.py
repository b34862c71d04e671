"""examples/by_size from end to end on a GPU: tune, build against the installed wheel, check and measure.

    python benchmarks/by_size.py --out DIR [--wheel FILE] [--budget N]

It tunes in this process, and prints what each size cost beside the first, and what choosing by size saves. It needs
cmake and nvcc, and no network.

Without --wheel it builds one, which takes setuptools 77 or later.
"""

import argparse
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tunedinia_power.api import run  # noqa: E402
from tunedinia_power.terminal.coverage import print_coverage  # noqa: E402

KERNELS = ("row_sums", "divide_rows")


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(wheel, scratch):
    """Into a folder of its own. Returns the folder of its CMake package."""
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    if wheel is None:
        source = scratch / "source"
        shutil.copytree(ROOT / "tunedinia_power", source / "tunedinia_power")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        call(*pip, "wheel", "--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir", scratch, source)
        (wheel,) = scratch.glob("*.whl")
    call(*pip, "install", "--no-deps", "--no-index", "--no-compile", "--target", scratch / "site", wheel)
    # From that folder, Python takes the installed package and not the checkout.
    return call(sys.executable, "-m", "tunedinia_power", "cmake-dir", cwd=scratch / "site").strip()


def prepare(wheel, scratch, architecture):
    """While the GPU tunes. A first configuration fails for want of results, but leaves the compiler identified."""
    package = install(wheel, scratch)
    assert Path(package).is_relative_to(scratch.resolve()), package
    options = [f"-DTunediniaPower_DIR={package}", f"-DTunediniaPower_PYTHON={sys.executable}"]
    configure = ["cmake", "-S", scratch / "by_size", "-B", scratch / "build", *options]
    subprocess.run([*configure, f"-DCMAKE_CUDA_ARCHITECTURES={architecture}"], capture_output=True)
    return configure


def tune_all(example, budget):
    script = runpy.run_path(str(example / "tune.py"))
    tune_one_size, tuned_at_s = run.run_and_publish, []

    def timed(*arguments, **options):
        outcome = tune_one_size(*arguments, **options)
        tuned_at_s.append(time.monotonic())
        return outcome

    run.run_and_publish = timed
    for kernel in KERNELS:
        costs = []
        for size in script["SIZES"]:
            began_s = time.monotonic()
            rows, env = script["tune"](kernel, *size, budget=budget, isolate=False, quiet=True)
            costs.append((len(rows), tuned_at_s[-1] - began_s))
            (tried, seconds), (first_tried, first_s) = costs[-1], costs[0]
            confirmation_s = env["provenance"]["confirmation"]["seconds"]
            print(
                f"{kernel} at {size}: {tried} configurations ({tried / first_tried:.0%} of the first size's) in "
                f"{seconds:.1f} s ({seconds / first_s:.0%}), of which {confirmation_s:.1f} s to confirm; "
                f"then {time.monotonic() - tuned_at_s[-1]:.1f} s to measure its winner at earlier sizes",
                flush=True,
            )
        print_coverage(Path(env["results_file"]), env["device_name"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="gets the results files")
    parser.add_argument("--wheel", type=lambda text: Path(text).resolve())
    parser.add_argument("--budget", type=int, help="for the first size; by default the search decides")
    parser.add_argument("--architecture", default="90-real", help="for CMAKE_CUDA_ARCHITECTURES")
    options = parser.parse_args()
    began_s = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as background:
        scratch = Path(folder)
        example = shutil.copytree(
            ROOT / "examples/by_size", scratch / "by_size", ignore=shutil.ignore_patterns("results")
        )
        prepared = background.submit(prepare, options.wheel, scratch, options.architecture)
        # Imports that only the first size would pay for would flatter the others.
        for module in ("engine.session", "workloads.kernel_tuner", "predict.search", "report.page"):
            __import__(f"tunedinia_power.{module}")
        __import__("sklearn.ensemble")
        try:
            tune_all(example, options.budget)
        finally:
            if (example / "results").is_dir():
                shutil.copytree(example / "results", options.out, dirs_exist_ok=True)
        print(f"\nTuned after {time.monotonic() - began_s:.0f} s.", flush=True)
        call(*prepared.result())
        call("cmake", "--build", scratch / "build", "--parallel")
        print(f"Built after {time.monotonic() - began_s:.0f} s.", flush=True)
        status = subprocess.run([scratch / "build/by_size"], cwd=scratch).returncode
    print(f"Done after {time.monotonic() - began_s:.0f} s.")
    sys.exit(status)


if __name__ == "__main__":
    main()
