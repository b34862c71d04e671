"""Made-up GPUs whose true power and time are known."""

import itertools
from dataclasses import asdict

import numpy as np

from tunedinia_power.gpu.limits import H100
from tunedinia_power.predict.models import Table
from tunedinia_power.predict.models.ptx.demand import DEMAND
from tunedinia_power.predict.models.ptx.program import KINDS
from tunedinia_power.predict.models.ptx.tally import WORK

FMA, TEXTURE, DRAM = "sm__inst_executed_pipe_fma.sum", "l1tex__data_pipe_tex_wavefronts.sum", "dram__bytes_read.sum"
BASE_W = 120
WATTS_PER_RATE = {FMA: 300, TEXTURE: 100, DRAM: 200}
CORE_MHZ, MEMORY_MHZ = (900, 1200, 1500, 1800), (2000, 2600)


def counter_rows(count=24):
    random = np.random.default_rng(1)
    rows = []
    for number in range(count):
        rates, time_ms = random.random(3).round(3), round(random.uniform(0.1, 5), 4)
        counts = {name: round(rate * time_ms * 1e6) for name, rate in zip(WATTS_PER_RATE, rates, strict=True)}
        power = round(BASE_W + float(rates @ list(WATTS_PER_RATE.values())), 2)
        rows.append({"kernel": f"k{number // 4}", "steady_time": time_ms, **counts, "power": power})
    return rows


def capped_rows(cap_w=500):
    return [
        row | {"power": min(row["power"], cap_w), "throttled": "power_cap" * (row["power"] > cap_w)}
        for row in counter_rows()
    ]


def sweep_rows(name, memory_share, cores=CORE_MHZ, memories=MEMORY_MHZ, size=1):
    """A kernel that is bound by the core at a share of 0, and by memory at 1."""
    compute_share = min(1.0, 1.4 - memory_share)
    rows = []
    for core, memory in itertools.product(cores, memories):
        time_ms = max(compute_share * 1800 / core, memory_share * 2600 / memory)
        power = 60 + (0.5 + 0.5 * core / 1800) ** 2 * 200 * compute_share / time_ms + 80 * memory_share / time_ms
        counts = {"inst_executed": size * 1e6 * compute_share, "dram_read_transactions": size * 1e6 * memory_share}
        rows.append(
            {"appName": name, "coreF": core, "memF": memory, "time/ms": size * time_ms, **counts, "power/W": power}
        )
    return rows


def dvfs_rows(shares=(0.0, 0.1, 0.2, 0.3, 0.4, 1.0, 1.0, 1.0)):
    return [row for number, share in enumerate(shares) for row in sweep_rows(f"app{number}", share, size=number + 1)]


def static_rows(families=6):
    limits = asdict(H100)
    device = {"device": limits.pop("name"), **limits, "tunedinia_format": 1}
    rows = []
    for family, blocks in itertools.product(range(families), (16, 66, 132, 1056)):
        mix = {f"ptx_{kind}": 0 for kind in KINDS} | {
            "ptx_fp32": 900 + 50 * family,
            "ptx_integer": 60,
            "ptx_branches": 32,
        }
        launch = dict(blocks=blocks, threads_per_block=256, registers=16 + family, shared_bytes=0, blocks_per_sm=8)
        rows.append({"family": f"f{family}", "power": 130 + 400 * min(1, blocks / 132), **launch, **mix, **device})
    return rows


def warp_rows():
    """`static_rows`, with what their warps do."""
    rows = []
    for row in static_rows():
        count = row["ptx_fp32"] + row["ptx_integer"]
        work = dict(instructions=count, lanes=count, in_open_loops=count, fp32=row["ptx_fp32"], chain_cycles=count)
        rows.append(row | {f"ptx_warp_{name}": work.get(name, 0) for name in WORK})
    return rows


def demand_rows():
    """`warp_rows`, with what those ask of each unit."""
    return [row | {f"ptx_demand_{name}": row.get(f"ptx_warp_{name}", 0) for name in DEMAND} for row in warp_rows()]


def space_rows():
    """The block size and the tile interact, the layout scales everything, and `unused` does nothing."""
    rows = []
    for block, tile, layout, unused in itertools.product(
        (32, 64, 128, 256, 512), (1, 2, 4, 8), ("row", "column"), (0, 1)
    ):
        time = (1 + 0.2 * np.log2(block * tile / 512) ** 2) * (1.3 if layout == "column" else 1)
        rows.append(dict(block=block, tile=tile, layout=layout, unused=unused, time=float(time)))
    return rows


def without(rows, *names):
    return Table.of([{name: value for name, value in row.items() if name not in names} for row in rows])
