from dataclasses import replace

import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.srad.app import APP
from tunedinia_power.apps.srad.pgm import read_pgm
from tunedinia_power.apps.srad.problem import Image, Region
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import InputError, WrongAnswerError
from tunedinia_power.gpu.limits import H100

ONE_PASS = APP.baseline | dict(structure=1)
STRIPS = APP.baseline | dict(structure=2, block_size_x=64, block_size_y=1, cols_per_thread=4, rows_per_thread=64)
FUSED = STRIPS | dict(fused_steps=2)
STRUCTURES = {"two passes": APP.baseline, "one pass": ONE_PASS, "strips": STRIPS, "fused": FUSED}
EACH_STRUCTURE = pytest.mark.parametrize("config", STRUCTURES.values(), ids=STRUCTURES)


@pytest.fixture
def rodinia(outside_data):
    return outside_data / "rodinia" / "srad"


def check(config, image):
    check_outputs(solve("cpu", APP, config, image), APP.reference(image), APP.tolerances(image))


@ON_CPU_AND_GPU
@EACH_STRUCTURE
@pytest.mark.parametrize("name", ["v2_128x128", "v2_96x160"])
def test_matches_rodinia_s_v2(where, config, name, rodinia):
    stored = np.load(rodinia / f"{name}.npz")
    roi = dict(zip(("roi_top", "roi_bottom", "roi_left", "roi_right"), stored["roi"], strict=True))
    rows, cols = stored["J0"].shape
    image = load_problem(APP, rows=rows, cols=cols, steps=stored["steps"], lam=stored["lam"], **roi)
    np.testing.assert_allclose(image.pixels, stored["J0"], rtol=3e-7)
    for solution in (solve(where, APP, config, image), APP.reference(image)):
        np.testing.assert_allclose(solution["J"], stored["J"], rtol=0, atol=3e-4)
        np.testing.assert_allclose(solution["q0sqr"], stored["q0sqr"], rtol=5e-3)


@pytest.mark.parametrize("where", ["numpy", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_matches_rodinia_s_v1(where, rodinia, tmp_path):
    stored = np.load(rodinia / "v1_502x458.npz")
    image = load_problem(APP, rodinia / "image.pgm")
    solution = APP.reference(image) if where == "numpy" else solve(where, APP, STRIPS, image)
    np.testing.assert_allclose(solution["out"], stored["out"], rtol=0, atol=2e-3)
    np.testing.assert_allclose(solution["q0sqr"], stored["q0sqr"], rtol=1e-3)
    APP.write(tmp_path / "out.pgm", image, solution)
    written, right = (read_pgm(path)[0] for path in (tmp_path / "out.pgm", rodinia / "image_out_float32.pgm"))
    assert np.abs(written.astype(int) - right).max() <= 1 and (written == right).mean() > 0.99


@EACH_STRUCTURE
@pytest.mark.parametrize(("rows", "cols"), [(1, 2), (1, 7), (5, 1), (3, 2), (65, 121), (2, 1500)])
@pytest.mark.parametrize("variant", ["v1", "v2"])
def test_any_image_size(config, rows, cols, variant):
    check(config, load_problem(APP, variant=variant, rows=rows, cols=cols, steps=5))


@pytest.mark.parametrize("roi", [Region(0, 0, 2, 3), Region(37, 47, 3, 3), Region(20, 21, 1, 2), Region(9, 0, 4, 50)])
@pytest.mark.parametrize("steps", [2, 3])
def test_fusing_with_the_region_anywhere(roi, steps):
    check(FUSED, replace(load_problem(APP, rows=40, cols=50, steps=steps, lam=1), roi=roi))


@ON_CPU_AND_GPU
def test_all_structures_agree_to_the_bit(where):
    image = load_problem(APP, rows=70, cols=130, steps=9, lam=1, roi_top=30, roi_bottom=35, roi_left=61, roi_right=70)
    first, *others = (solve(where, APP, config, image)["J"] for config in STRUCTURES.values())
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("cols", [355, 356, 357])
@pytest.mark.parametrize("prefetch_rows", [1, 3, 4])
def test_strips_that_skip_the_border_checks_agree_to_the_bit(cols, prefetch_rows):
    """The third strip's last column is beyond the image's, is that, or lies just before it."""
    image = load_problem(APP, rows=70, cols=cols, steps=4, lam=1, roi_bottom=5, roi_right=5)
    config = FUSED | dict(fused_steps=4, rows_per_thread=32, prefetch_rows=prefetch_rows)
    assert np.array_equal(solve("cpu", APP, config, image)["J"], solve("cpu", APP, ONE_PASS, image)["J"])


@EACH_STRUCTURE
def test_a_region_that_has_become_flat_stops_the_diffusion(config):
    pixels = np.array([[2, 2, 2, 2, 2, 1]], np.float32)
    image = Image("v2", pixels, 255, Region(0, 0, 1, 2), lam=0.5, steps=2)
    for solution in (solve("cpu", APP, config, image), APP.reference(image)):
        assert np.array_equal(solution["J"], pixels) and not solution["q0sqr"].any()


def test_iterations_are_fused_only_around_a_small_region():
    assert APP.fits(FUSED, load_problem(APP, rows=512, cols=512), H100)
    assert not APP.fits(FUSED, load_problem(APP, rows=512, cols=512, variant="v1"), H100)
    assert not APP.fits(FUSED, load_problem(APP, rows=512, cols=512, steps=1), H100)


def test_the_widest_fused_strips_need_surroundings_that_start_on_a_whole_load():
    for left, aligned in ((19 + 8, True), (19 + 4, False)):
        image = load_problem(APP, rows=512, cols=512, roi_left=left)
        assert APP.fits(FUSED, image, H100)
        assert APP.fits(FUSED | {"cols_per_thread": 8, "prefetch_rows": 1}, image, H100) == aligned


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("fmaf(8.0f, squares,", "fmaf(8.01f, squares,"),
        ("conductances[c], conductances[c + 1])", "conductances[c], conductances[c])"),
        ("- region.left) < unsigned(region.cols)", "- region.left) <= unsigned(region.cols)"),
        ("Diffusion(moments[step].speckle", "Diffusion(moments[0].speckle"),
        ("unsigned(row - 1) < unsigned(rows - 1)", "unsigned(row - 1) < unsigned(rows - 2)"),
    ],
    ids=["K slightly off", "K of the wrong pixel", "region too wide", "stale q0", "wrong border"],
)
def test_a_wrong_kernel_fails_the_check(right, wrong):
    small = APP.small_problem(load_problem(APP, rows=4, cols=4))
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, FUSED, small, right, wrong)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": 1, "cols": 1}, "is constant"),
        ({"rows": 9, "cols": 9, "roi_bottom": 9}, "roi_bottom=9 .* at most 8"),
        ({"rows": 9, "cols": 9, "roi_left": 5, "roi_right": 4}, "roi_left=5 and roi_right=4"),
        ({"lam": 1.5}, "lam must be"),
        ({"rows": 10**7, "cols": 10**7}, "GiB of host memory"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_problem(APP, **settings)
