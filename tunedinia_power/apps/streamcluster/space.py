"""streamcluster's tunables."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.streamcluster.problem import Clustering
from tunedinia_power.gpu.limits import DeviceLimits

LAUNCHES, OVERLAPPED, PERSISTENT = range(3)

PARAMETERS = (
    Parameter.switch("keep_distances", "compute each candidate's distances once, not in each of its steps"),
    Parameter("lookahead", (1, 2, 4, 8, 16, 32, 64, 128), 1, "gain steps that a round weighs against the same state"),
    Parameter.choice(
        "rounds_by", ("a launch a round", "overlapping launches", "one resident launch"), "how the rounds are launched"
    ),
    # CUDA allows no more than 1024, and the steps' teams must be powers of two.
    Parameter("block_size_x", (128, 256, 512, 1024), 512, "threads of a block in the rounds"),
    Parameter("points_per_thread", (1, 2, 4, 8, 16), 1, "neighbouring points that a thread loads at once"),
    # They are loaded in aligned fours.
    Parameter(
        "candidates_per_pass", (1, 4, 8, 12, 16, 24, 36), 1, "kept distances: candidates for each reading of a point"
    ),
)

OPTIMISATIONS = (
    Optimisation("kept distances", ("keep_distances",)),
    Optimisation("lookahead", ("lookahead",)),
    Optimisation("overlapping launches", ("rounds_by",), level=OVERLAPPED),
    Optimisation("one resident launch", ("rounds_by",), level=PERSISTENT),
    Optimisation("vector loads", ("points_per_thread",)),
    Optimisation("candidates per pass", ("candidates_per_pass",), within=("keep_distances",)),
    Optimisation("block size", ("block_size_x",)),
)

_MOST_PASS_REGISTERS = 180
_MOST_POINTS_PER_BLOCK_LOAD = 4096


def fits(config: Config, problem: Clustering, device: DeviceLimits) -> bool:
    if config["rounds_by"] == OVERLAPPED and device.compute_capability < 90:
        return False
    if not config["keep_distances"]:
        return all(config[each.name] == each.baseline for each in PARAMETERS if each.name != "rounds_by")
    # For a single step, the largest blocks have more threads than points.
    if config["candidates_per_pass"] == 1 or (config["lookahead"] == 1 and config["block_size_x"] > 512):
        return False
    threads, points = config["block_size_x"], config["points_per_thread"]
    # A step needs a team of threads, whose loads in flight must fit the registers, as must a pass's sums.
    if threads < 2 * config["lookahead"] or threads * points > _MOST_POINTS_PER_BLOCK_LOAD:
        return False
    if config["candidates_per_pass"] * (points + 1) > _MOST_PASS_REGISTERS:
        return False
    stream = problem.stream
    longest_list = min(stream.count, max(stream.chunk, 2 * stream.wanted.kmax * stream.count // stream.chunk))
    table_bytes = 4 * longest_list * min(longest_list, stream.wanted.candidates)
    return table_bytes <= device.memory_bytes // 2
