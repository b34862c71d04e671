"""srad as an App."""

from pathlib import Path

import numpy as np

from tunedinia_power.apps.contract import App, Arrays, Config, Cost
from tunedinia_power.apps.settings import Setting, seed_setting
from tunedinia_power.apps.srad import files, space
from tunedinia_power.apps.srad.planning import pitch_of, plan
from tunedinia_power.apps.srad.problem import Image, small_problem
from tunedinia_power.apps.srad.reference import diffuse
from tunedinia_power.gpu.tolerance import Tolerance

_FLOP_PER_UPDATE = 31
_LONGEST_SIDE = 2**29


def inputs(image: Image) -> Arrays:
    padding = pitch_of(image) - image.whole.cols
    return {"pixels": np.pad(image.pixels, ((0, 0), (0, padding))) if padding else image.pixels}


def cost(config: Config, image: Image) -> Cost:
    passes = sum(divmod(image.steps, config["fused_steps"]))
    pixels = image.whole.pixels
    return Cost(memory_bytes=8 * pixels * passes, flop=_FLOP_PER_UPDATE * pixels * image.steps)


def tolerances(image: Image) -> dict[str, Tolerance]:
    # J lies between 1 and e. v1 gives white × ln J, whose errors are at most `white` times as large.
    scale = image.white if image.variant == "v1" else 1
    return {image.output_name: Tolerance(absolute=5e-5 * scale), "q0sqr": Tolerance(absolute=1e-12, relative=2e-5)}


def describe(image: Image, solution: Arrays) -> str:
    result, q0 = solution[image.output_name], solution["q0sqr"]
    return (
        f"{image.variant}, {image.whole.rows} × {image.whole.cols} pixels after {image.steps} iterations: "
        f"{'grey levels' if image.variant == 'v1' else 'J'} from {result.min():.5f} to {result.max():.5f}.\n"
        f"q0 was {q0[0]:.6g} in the first iteration and {q0[-1]:.6g} in the last."
    )


APP = App(
    name="srad",
    summary="Speckle-reducing anisotropic diffusion of an image",
    kernels=Path(__file__).with_name("kernels.cu"),
    parameters=space.PARAMETERS,
    optimisations=space.OPTIMISATIONS,
    fits=space.fits,
    families=space.FAMILIES,
    settings=(
        Setting("variant", "auto", "Rodinia's variant; auto: v1 with a picture, else v2", choices=("auto", "v1", "v2")),
        Setting("rows", 8192, "rows; by default a picture's own, or 502 for v1", maximum=_LONGEST_SIDE, sizing=True),
        Setting("cols", 8192, "columns; by default a picture's own, or 458 for v1", maximum=_LONGEST_SIDE, sizing=True),
        Setting("steps", 20, "iterations; 100 by default for v1", maximum=10**5, sizing=True),
        Setting("lam", 0.5, "the rate λ", minimum=0, maximum=1),
        Setting("roi_top", 0, "first row of the region of interest", minimum=0),
        Setting("roi_bottom", -1, "its last row; -1: 127 for v2, the image's last for v1", minimum=-1),
        Setting("roi_left", 0, "its first column", minimum=0),
        Setting("roi_right", -1, "its last column; -1: 127 for v2, the image's last for v1", minimum=-1),
        seed_setting("the generated image; Rodinia's is 7", default=7),
    ),
    input_files=files.INPUT_FILES,
    load=files.load,
    footprint=files.footprint,
    size=lambda image: (*image.pixels.shape, image.steps),
    size_axes=(0, 1),
    inputs=inputs,
    plan=plan,
    cost=cost,
    small_problem=small_problem,
    expected=diffuse,
    tolerances=tolerances,
    reference=diffuse,
    write=files.write,
    describe=describe,
)
