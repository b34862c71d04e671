"""lavaMD's tunables."""

from tunedinia_power.apps.contract import Config, Optimisation, Parameter
from tunedinia_power.apps.lavamd.problem import PARTICLES
from tunedinia_power.gpu.limits import DeviceLimits

DIRECT, FACTORED, TENSOR_CORES = range(3)

_REGISTERS_PER_SM = 65536
_REGISTERS_PER_PARTICLE = 16
_OTHER_REGISTERS = 48
_TENSOR_REGISTERS = 128
_MOST_PAIRS_PER_TURN = 20
_BYTES_PER_ENTRY = 128  # A copy for each lane of a half-warp.
_BYTES_PER_STAGED_PARTICLE = 64

PARAMETERS = (
    Parameter.choice(
        "summation",
        ("direct", "factored", "tensor cores"),
        "every term pair by pair, shared factors once for a particle, or that as matrix products (Hopper and later)",
    ),
    # Each table is the smallest for its length of series. The next shorter series needs more than an SM holds.
    Parameter("exp_table", (0, 16, 32, 128, 512), 0, "entries in the exponential's table; 0 is the library's exp"),
    Parameter(
        "block_size",
        (32, 64, 96, 128, 192, 256, 320, 384, 512, 768, 1024),
        128,
        "threads for a box; they form teams that share out the other particles",
    ),
    Parameter("particles_per_thread", (1, 2, 4, 5, 10), 1, "particles of its box that a thread keeps in registers"),
    Parameter("staged_boxes", (1, 3), 1, "boxes that enter shared memory together: one, or a whole row"),
    Parameter("loop_unroll", (1, 2, 4, 8), 1, "other particles, or groups of them, in one turn of the loop"),
)

OPTIMISATIONS = (
    Optimisation("factored sums", ("summation",), level=FACTORED),
    Optimisation("exponential from a table", ("exp_table",)),
    Optimisation("particles in registers", ("particles_per_thread",)),
    Optimisation("staged rows of boxes", ("staged_boxes",)),
    Optimisation("tensor cores", ("summation",), level=TENSOR_CORES),
    Optimisation("block size", ("block_size",)),
    Optimisation("unrolling", ("loop_unroll",)),
)


def table_bytes(config: Config) -> int:
    return _BYTES_PER_ENTRY * config["exp_table"]


def fits(config: Config, _: object, device: DeviceLimits) -> bool:
    threads, particles = config["block_size"], config["particles_per_thread"]
    staged_bytes = _BYTES_PER_STAGED_PARTICLE * PARTICLES * config["staged_boxes"]
    if table_bytes(config) + staged_bytes > device.shared_bytes_per_block:
        return False
    if config["summation"] == TENSOR_CORES:
        # Its warps hold the whole box and stage nothing.
        suits = device.compute_capability >= 90 and particles == config["staged_boxes"] == 1
        return suits and config["loop_unroll"] <= 4 and threads * _TENSOR_REGISTERS <= _REGISTERS_PER_SM
    # Idle lanes take as long as busy ones, and the baseline already idles over a fifth of them.
    if 4 * (threads % (PARTICLES // particles)) > threads or particles * config["loop_unroll"] > _MOST_PAIRS_PER_TURN:
        return False
    return threads * (_REGISTERS_PER_PARTICLE * particles + _OTHER_REGISTERS) <= _REGISTERS_PER_SM
