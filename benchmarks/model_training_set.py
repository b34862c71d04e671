"""Collects the shipped training set: that of `model collect`, and the kernels of triton_problems.py.

    python benchmarks/model_training_set.py SET.csv [--shapes 4] [--window 0.15] [--max-seconds S]

It needs an H100, ncu and Triton. Triton only compiles here, and its code is measured like every other kernel's.
"""

import argparse
import itertools
import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tunedinia_power.collect.collection import Order, collect
from tunedinia_power.collect.specimen import Specimen, save_inputs
from tunedinia_power.gpu.compiler import Cubin
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.plan import Buffer, Input, Launch, Plan
from tunedinia_power.gpu.ptx import assembled_resources

ROWS, WIDTH, HEAD_DEPTH = 16384, 8192, 64
OUT, NORMAL = Buffer("out", "float16", ROWS * WIDTH), Input("normal")
ROW_SHAPES = (
    {"BLOCK": 8192, "ROWS": 1, "warps": 8},
    {"BLOCK": 2048, "ROWS": 1, "warps": 4},
    {"BLOCK": 512, "ROWS": 8, "warps": 2},
    {"BLOCK": 1024, "ROWS": 4, "warps": 32},
)
# With its configuration, a kernel's size. The smaller ones leave SMs idle, and so stay below the power cap.
MATMUL_SHAPES = (
    ({"M": 128, "N": 256, "K": 64, "warps": 8}, 4096),
    ({"M": 32, "N": 64, "K": 32, "warps": 4, "stages": 2}, 4096),
    ({"M": 128, "N": 128, "K": 64, "warps": 4}, 1024),
    ({"M": 64, "N": 64, "K": 32, "warps": 4, "stages": 4}, 512),
)
ATTENTION_SHAPES = (
    ({"M": 128, "N": 64, "warps": 8}, 64),
    ({"M": 32, "N": 16, "warps": 2, "stages": 2}, 64),
    ({"M": 128, "N": 128, "warps": 4}, 4),
    ({"M": 64, "N": 32, "warps": 4, "stages": 4}, 2),
)
ATTENTION_LENGTH = 2048


def rms_norm():
    """The kernel of the example, which runs when it is imported."""
    import triton
    import triton.language as tl

    @triton.jit
    def rms_norm(out, x, WIDTH: tl.constexpr):
        at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
        row = tl.load(x + at).to(tl.float32)
        tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-6))

    return rms_norm


def launches() -> Iterator[tuple[str, object, dict[str, int], tuple[int, ...], tuple]]:
    """A family, a kernel, its configuration, its grid and its arguments."""
    import triton
    import triton_problems

    for name, config in itertools.product(("norm", "softmax"), ROW_SHAPES):
        yield name, triton.jit(getattr(triton_problems, name)), config, (ROWS // config["ROWS"],), (OUT, NORMAL, WIDTH)
    for warps in (2, 16):
        yield "norm", rms_norm(), {"WIDTH": WIDTH, "warps": warps}, (ROWS,), (OUT, NORMAL)
    for config, size in MATMUL_SHAPES:
        grid, arguments = (size // config["M"], size // config["N"]), (OUT, NORMAL, NORMAL.at(size * size), size)
        yield "matmul", triton.jit(triton_problems.matmul), config, grid, arguments
    for config, heads in ATTENTION_SHAPES:
        tensors = (NORMAL.at(number * heads * ATTENTION_LENGTH * HEAD_DEPTH) for number in range(3))
        grid, arguments = (ATTENTION_LENGTH // config["M"], heads), (OUT, *tensors, ATTENTION_LENGTH)
        yield "attention", triton.jit(triton_problems.attention), config | {"DEPTH": HEAD_DEPTH}, grid, arguments


def triton_specimens(inputs: Path) -> Iterator[Specimen]:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    for family, kernel, config, grid, arguments in launches():
        constants = {name: value for name, value in config.items() if name.isupper()}
        kinds = ("i32" if isinstance(each, int) else "*fp16" for each in arguments)
        signature = dict(zip(kernel.arg_names, itertools.chain(kinds, itertools.repeat("constexpr")), strict=False))
        # As Triton finds them when it is called with these arguments.
        aligned = {(place,): [["tt.divisibility", 16]] for place in range(len(arguments))}
        compiled = triton.compile(
            ASTSource(kernel, signature, constants, aligned),
            target=GPUTarget("cuda", H100.compute_capability, 32),
            options={"num_warps": config["warps"], "num_stages": config.get("stages", 3)},
        )
        name, ptx = compiled.metadata.name, compiled.asm["ptx"]
        # Triton adds pointers to scratch memory, which these kernels do not use.
        scratch = [np.uint64(0)] * (len(set(re.findall(rf"\b{name}_param_\d+", ptx))) - len(arguments))
        launch = Launch(name, grid, (32 * config["warps"],), (*arguments, *scratch), compiled.metadata.shared)
        cubin = Cubin(compiled.asm["cubin"], assembled_resources(ptx, H100.compute_capability))
        shape = " ".join([*(f"{key}={value}" for key, value in config.items()), "x".join(map(str, grid))])
        yield Specimen(f"triton_{family}", f"triton_{name}", shape, cubin, Plan((launch,)), inputs, ptx)


def save_triton_inputs(folder: Path) -> None:
    part = np.random.default_rng(0).standard_normal(2**24 + 1, np.float32).astype(np.float16)
    save_inputs(folder, {NORMAL.name: np.resize(part, ROWS * WIDTH)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--shapes", type=int, default=4)
    parser.add_argument("--window", type=float, default=0.15)
    parser.add_argument("--max-seconds", type=float, default=math.inf)
    options = parser.parse_args()
    order = Order(
        options.set, shapes=options.shapes, window_s=options.window, counters="ncu", most_seconds=options.max_seconds
    )
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "triton")
        save_triton_inputs(inputs)
        collect(order, print, others=list(triton_specimens(inputs)))


if __name__ == "__main__":
    main()
