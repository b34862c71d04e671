"""kmeans as an App."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.kmeans import files, layout, space
from tunedinia_power.apps.kmeans.problem import Clustering, small_problem
from tunedinia_power.apps.kmeans.reference import after_timed_iterations, iterate, until_finished
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Copy, Executor, Fill, Input, Launch, Plan, Step, View, execute
from tunedinia_power.gpu.tolerance import EXACT, Tolerance

_UPDATE_THREADS = 64
_LISTED_CLUSTERS = 12


def _plan_of(iterations: range, config: Config, problem: Clustering, device: DeviceLimits) -> Plan:
    """Iterations after number 0 go on from what an earlier plan left in the buffers."""
    pitch = layout.centre_pitch(problem.d)
    centres = Buffer("centres", "float32", problem.k * pitch)
    membership = Buffer("membership", "int32", problem.n)
    sums = Buffer("sums", "float64", layout.sum_copies(problem) * layout.bin_values(problem))
    changed = Buffer("changed", "int32", len(iterations))
    grid, block = (space.blocks(config, problem, device),), (config["block_size"],)
    shared_bytes = space.shared_bytes(config, problem)
    fused = config["accumulation"] != space.OWN_KERNEL

    steps: list[Step] = [Fill(changed)]
    if iterations.start == 0:
        steps += [Fill(sums), Copy(centres, Input("first_centres"), centres.nbytes)]
    for index, iteration in enumerate(iterations):
        arrays = (Input("rows"), Input("panels"), centres, membership, sums, changed.at(index))
        # Going backwards in turn, an iteration starts on the points that the last one left in L2.
        scalars = (problem.n, int(iteration == 0), iteration % 2 if fused else 0)
        steps.append(Launch("kmeans_assign", grid, block, arrays + scalars, shared_bytes, overlap=fused and index > 0))
        if not fused:
            arguments = (Input("rows"), membership, sums, problem.n)
            steps.append(Launch("kmeans_accumulate", grid, block, arguments, shared_bytes))
        steps.append(Launch("kmeans_update", (problem.k,), (_UPDATE_THREADS,), (sums, centres), overlap=fused))
    outputs = {
        "centres": View(centres, (problem.k, problem.d), pitch),
        "membership": View(membership, (problem.n,)),
        "changed": View(changed, (len(iterations),)),
    }
    return Plan(tuple(steps), outputs)


def plan(config: Config, problem: Clustering, device: DeviceLimits) -> Plan:
    return _plan_of(range(problem.timed_iterations), config, problem, device)


def cost(_: Config, problem: Clustering) -> Cost:
    n, d, iterations = problem.n, problem.d, problem.timed_iterations
    # Each iteration reads every point, and writes (the first) or reads (the others) every membership.
    return Cost(4 * n * (d + 1) * iterations, 3 * n * d * problem.k * iterations + n * d, iterations, "iteration")


def tolerances(_: Clustering) -> dict[str, Tolerance]:
    return {"centres": Tolerance(relative=3e-7, of_largest=1e-9), "membership": EXACT, "changed": EXACT}


def solve(executor: Executor, config: Config, problem: Clustering) -> Arrays:
    def on_device() -> Iterator[Arrays]:
        for iteration in count():
            yield execute(executor, _plan_of(range(iteration, iteration + 1), config, problem, executor.device))

    return until_finished(problem, on_device())


def describe(problem: Clustering, solution: Arrays) -> str:
    changed = solution["changed"]
    ending = "converged" if changed[-1] <= problem.threshold else "not converged"
    sizes = np.bincount(solution["membership"], minlength=problem.k)
    listed = ", ".join(map(str, sizes[:_LISTED_CLUSTERS])) + (", …" if problem.k > _LISTED_CLUSTERS else "")
    return (
        f"{problem.n:,} points × {problem.d} features, k = {problem.k}: {ending} after iteration {len(changed)}, "
        f"which changed {changed[-1]:,} memberships.\nCluster sizes: {listed}."
    )


APP = App(
    name="kmeans",
    summary="Clustering of points by Lloyd's algorithm",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("n", 4_000_000, "generated points", maximum=files.MOST_POINTS, sizing=True),
        Setting("d", 34, "features of a generated point", maximum=files.MOST_FEATURES, sizing=True),
        Setting("k", 5, "clusters", maximum=files.MOST_POINTS, sizing=True),
        Setting("threshold", 0.001, "run: stop once at most this many memberships change", minimum=0),
        Setting("max_iterations", 501, "run: stop after this many iterations in any case"),
        Setting("timed_iterations", 10, "tune: iterations that are timed", maximum=1000, sizing=True),
        Setting("labels", "yes", "whether each line of a text file starts with a label", choices=("yes", "no")),
        seed_setting("the generated points"),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda problem: (problem.n, problem.d, problem.k, problem.timed_iterations),
    size_axes=(0, 1, 2),
    constants=layout.constants,
    inputs=layout.inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=after_timed_iterations,
    tolerances=tolerances,
    # Without shared bins, every warp's atomics go to the few cache lines of `sums`.
    depends_on_placement=lambda config: not config["shared_bins"],
    solve=solve,
    reference=lambda problem: until_finished(problem, iterate(problem)),
    write=files.write,
    describe=describe,
)
