"""The C++ example, built from the committed header and the app's own kernels."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tunedinia_power import best_config, create_device_targets, store_results
from tunedinia_power.apps.hotspot.app import APP

ROOT = Path(__file__).parents[1]
TUNED = ROOT / "results" / "hotspot.json"
H100 = "NVIDIA H100 80GB HBM3"
H100_TARGET = "-DTARGET_NVIDIA_H100_80GB_HBM3"

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def nvcc(header_folder, *options):
    command = ["nvcc", "-std=c++17", "-I", header_folder, "-I", APP.kernels.parent, ROOT / "examples/hotspot_tuned.cu"]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_target_selects_the_tuned_values(tmp_path):
    other = APP.baseline | dict(tiling=1, fused_steps=2, block_size_x=32, block_size_y=4, rows_per_thread=4)
    results = shutil.copy(TUNED, tmp_path)
    rows, env = [other | {"energy": 1.0}], {"device_name": "Other GPU"}
    store_results(results, APP.name, APP.source, APP.tune_params, 1, rows, env, objective="energy")
    create_device_targets(tmp_path / "hotspot.h", results)
    for target, config in ((H100_TARGET, best_config(TUNED, H100)), ("-DTARGET_Other_GPU", other)):
        macros = nvcc(tmp_path, target, "-E", "-Xcompiler=-dM").splitlines()
        assert {f"#define {name} {value}" for name, value in config.items()} <= set(macros)


def test_it_builds(tmp_path):
    nvcc(TUNED.parent, H100_TARGET, "-arch=sm_90", "-c", "-o", tmp_path / "example.o")
    assert b"hotspot_step" in (tmp_path / "example.o").read_bytes()


@pytest.mark.gpu
def test_it_gets_the_right_answer(tmp_path):
    nvcc(TUNED.parent, H100_TARGET, "-arch=native", "-o", tmp_path / "example")
    printed = subprocess.run([tmp_path / "example"], capture_output=True, text=True, check=True).stdout
    assert "tiling={tiling} fused_steps={fused_steps}: 0 cells".format(**best_config(TUNED, H100)) in printed
