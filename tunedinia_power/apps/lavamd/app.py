"""lavaMD as an App."""

from pathlib import Path

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.lavamd import files, space
from tunedinia_power.apps.lavamd.problem import PARTICLES, Particles, small_problem
from tunedinia_power.apps.lavamd.reference import forces
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Buffer, Input, Launch, Plan, View
from tunedinia_power.gpu.tolerance import Tolerance, largest_magnitude

_FLOP_PER_PAIR = 20


def plan(config: Config, particles: Particles, _: DeviceLimits) -> Plan:
    f = Buffer("f", "float64", particles.r.size)
    arguments = (Input("r"), Input("q"), f, particles.boxes)
    grid, block = (particles.boxes,) * 3, (config["block_size"],)
    launch = Launch("lavamd_forces", grid, block, arguments, space.table_bytes(config))
    return Plan((launch,), {"f": View(f, particles.r.shape)})


def cost(_: Config, particles: Particles) -> Cost:
    return Cost(memory_bytes=2 * particles.r.nbytes + particles.q.nbytes, flop=_FLOP_PER_PAIR * particles.pairs)


def tolerances(particles: Particles) -> dict[str, Tolerance]:
    # Under 1e-9 for Rodinia's range of values. The absolute part covers terms that underflow.
    return {"f": Tolerance(absolute=1e-250, of_largest=3e-13 * max(1.0, particles.largest_term))}


def describe(particles: Particles, solution: Arrays) -> str:
    potential, force = solution["f"][:, 0], solution["f"][:, 1:]
    return (
        f"{particles.q.size:,} particles in {particles.boxes}³ boxes: potentials from {potential.min():.6g} to "
        f"{potential.max():.6g}, forces up to {largest_magnitude(force):.6g} along an axis."
    )


APP = App(
    name="lavaMD",
    summary="Potentials and forces between particles in neighbouring boxes, in float64",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    settings=(
        Setting("boxes", 30, f"boxes along each axis, with {PARTICLES} particles each", maximum=2**12, sizing=True),
        seed_setting("the generated particles", default=7),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda particles: (particles.boxes,),
    constants=lambda _: {"PARTICLES": PARTICLES},
    inputs=lambda particles: {"r": particles.r, "q": particles.q},
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=forces,
    tolerances=tolerances,
    # A CPU can emulate the tensor cores, but takes too long for the small problem.
    needs_hardware=lambda config: config["summation"] == space.TENSOR_CORES,
    write=files.write,
    describe=describe,
)
