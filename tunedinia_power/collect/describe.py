"""Which launch of a plan its row describes."""

import math
from collections.abc import Sequence

from tunedinia_power.gpu.plan import Launch, Plan
from tunedinia_power.predict.models.ptx.program import Program


def busiest_launch(plan: Plan, program: Program) -> Launch:
    """The largest launch of the kernel that has most of a plan's instructions."""
    launches = list(plan.launches())
    work = [math.prod((*one.grid, *one.block)) * (1 + sum(program.mix(one.kernel).values())) for one in launches]
    return main_launch(launches, work)


def main_launch(launches: Sequence[Launch], amounts: Sequence[float]) -> Launch:
    """Of the kernel with the greatest total, the launch with the greatest amount."""
    totals: dict[str, float] = {}
    for launch, amount in zip(launches, amounts, strict=True):
        totals[launch.kernel] = totals.get(launch.kernel, 0.0) + amount
    return max(zip(launches, amounts, strict=True), key=lambda pair: (totals[pair[0].kernel], pair[1]))[0]


def kernel_name(family: str, kernel: str) -> str:
    return kernel if kernel.startswith(family) else f"{family}_{kernel}"
