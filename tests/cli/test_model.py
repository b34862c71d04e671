import csv
import gzip
import re
import shutil
from pathlib import Path

import pytest

from tests.predict.models import worlds
from tunedinia_power.cli.main import main
from tunedinia_power.gpu import ptx
from tunedinia_power.gpu.compiler import compile_ptx
from tunedinia_power.predict.models.tables.table import write_table
from tunedinia_power.store.caches import Cache, write_cache

FIXTURES = Path(__file__).parents[1] / "fixtures"
STATIC, DVFS = FIXTURES / "model_static_v1.json.gz", FIXTURES / "model_dvfs_v1.json.gz"
KERNEL = "__global__ void spin(float* x, int n) { float y = *x; for (int i = 0; i < n; ++i) y = y * y + STEP; *x = y; }"


@pytest.fixture
def model(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as ended:
            main(["model", *map(str, words)])
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.out + printed.err

    return run


def save(name, rows):
    write_table(name, list(rows[0]), [row.values() for row in rows])


def load(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_fit_then_predict_keeps_the_rows_and_adds_a_column(model):
    rows = worlds.counter_rows()
    save("train.csv", rows)
    assert "With kernels left out" in model("fit", "train.csv", "--kind", "counters", "--out", "m.json")
    names = [name for name in rows[0] if name != "power"]
    lines = [";".join(names)] + [";".join(str(row[name]).replace(".", ",") for name in names) for row in rows]
    Path("ask.csv").write_text("\r\n".join(lines).replace("k0", "=SUM(A1)"))
    model("predict", "m.json", "ask.csv", "--out", "answers.csv")
    answers = load("answers.csv")
    assert [float(row["predicted"]) for row in answers] == pytest.approx([row["power"] for row in rows], rel=0.01)
    assert (answers[0]["kernel"], float(answers[0]["steady_time"])) == ("'=SUM(A1)", rows[0]["steady_time"])
    assert model("predict", "m.json", "answers.csv") == Path("answers.csv").read_text()
    shown = model("evaluate", "train.csv", "--kind", "counters")
    assert all(title in shown for title in ("kernels left out", "random folds", "a constant guess"))


def test_a_cache_with_failures_and_a_clock_axis_is_a_space(model):
    rows = [
        dict(
            nvml_gr_clock=mhz,
            block=block,
            **({"time": "RuntimeFailedConfig"} if block == 96 else {"time": 9e4 / mhz / block}),
        )
        for mhz in (900, 1200, 1500, 1800)
        for block in (32, 64, 96, 128, 256)
    ]
    write_cache("cache.json", Cache("GPU", "k", (1,), "time", dict(nvml_gr_clock=[], block=[]), rows))
    assert "nvml_gr_clock:" in model("fit", "cache.json", "--kind", "space", "--out", "m")
    model("predict", "m", "cache.json", "--out", "all.csv")
    answers = load("all.csv")
    assert len(answers) == 20 and answers[2]["time"] == ""
    assert float(answers[2]["predicted"]) == pytest.approx(9e4 / 900 / 96, rel=0.05)


def test_advise_names_clocks(model):
    save("profile.csv", worlds.sweep_rows("copy", 1.0)[-1:])
    assert model("advise", DVFS, "profile.csv", "--max-slowdown", 10).splitlines()[1].split()[:3] == [
        "copy",
        "900",
        "2600",
    ]


def test_source_code_is_predicted_without_a_gpu(model, monkeypatch, caplog):
    Path("spin.cu").write_text(KERNEL)
    Path("spin.PTX.gz").write_bytes(gzip.compress(compile_ptx(KERNEL, {"STEP": 1}, 90)[0].encode()))
    monkeypatch.setattr(ptx.shutil, "which", lambda name: None)

    def watts(file, blocks):
        model(
            "predict",
            STATIC,
            file,
            "--grid",
            blocks,
            "--block",
            "32,8",
            "--kernel",
            "spin",
            "-D",
            "STEP=1",
            "--out",
            "p",
        )
        return float(load("p")[0]["predicted"])

    assert watts("spin.cu", 16) < 250 < 450 < watts("spin.cu", 1056)
    assert (
        watts("spin.PTX.gz", 1056) == pytest.approx(watts("spin.cu", 1056), rel=0.05) and "assuming 32" in caplog.text
    )


def test_source_code_needs_no_model_for_an_h100(model):
    Path("spin.cu").write_text(KERNEL)
    launch = ("spin.cu", "--grid", 1056, "--block", 256, "-D", "STEP=1")
    said = model("predict", *launch)
    assert "predicted power" in said and "on NVIDIA H100" in said and said == model("predict", "h100-static", *launch)
    assert "of one H100" in said and "of one H100" not in model("predict", STATIC, *launch)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_ptx_may_have_comments_in_any_script(model):
    code = compile_ptx(KERNEL, {"STEP": 1}, 90)[0]
    Path("plain.ptx").write_text(code)
    Path("noted.ptx").write_text(f"// Zoë, 内核\n{code}", encoding="utf-8")
    plain, noted = (model("predict", name, "--grid", 132, "--block", 256) for name in ("plain.ptx", "noted.ptx"))
    assert plain == noted and "predicted power" in noted


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("version", "target"), [("8.0", "sm_90a"), ("99.0", "sm_120a")])
def test_ptx_may_be_for_any_target_and_version(model, caplog, version, target):
    code = compile_ptx(KERNEL, {"STEP": 1}, 90)[0]
    Path("plain.ptx").write_text(code)
    Path("new.ptx").write_text(re.sub(r"\.version .*\s+\.target .*", f".version {version}\n.target {target}", code))
    assert target in Path("new.ptx").read_text()
    plain, new = (model("predict", name, "--grid", 132, "--block", 256) for name in ("plain.ptx", "new.ptx"))
    assert plain == new and "predicted power" in new and "assuming" not in caplog.text


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_whole_program_goes_through_nvcc(model):
    Path("main.cu").write_text(f"#define STEP 1\n{KERNEL}\nint main() {{ spin<<<1, 1>>>(0, 0); }}")
    assert "predicted power" in model("predict", STATIC, "main.cu", "--grid", 132, "--block", 256)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "absent.csv", "--kind", "static", "--out", "m"], "cannot read absent.csv"),
        (["fit", "data.csv", "--kind", "counters", "--out", "data.csv"], "would overwrite"),
        (["evaluate", "data.csv", "--kind", "counters", "--target", "volts"], "no column for the target"),
        (["evaluate", "data.csv", "--kind", "space", "--sample", "nan"], "--sample"),
        (["predict", "data.csv", "data.csv"], "not a model file"),
        (["predict", DVFS, "data.csv"], "core clock"),
        (["predict", STATIC, "spin.cu"], "--grid and --block"),
        (["predict", STATIC, "spin.cu", "--grid", "1", "--block", "2048", "-D", "STEP=1"], "would refuse"),
        (["predict", STATIC, "spin.cu", "--grid", "1", "--block", "1", "-D", "STEP", "--kernel", "k"], "no kernel 'k'"),
        (["predict", STATIC, "spin.cu", "--grid", "1", "--block", "1"], '"STEP" is undefined'),
        (["predict", DVFS, "spin.cu", "--grid", "1", "--block", "1"], "model collect"),
        (["predict", "spin.cu"], "--grid and --block"),
        (["predict", "h100", "spin.cu", "--grid", "1", "--block", "1"], "h100-static"),
        (["predict", DVFS], "MODEL DATA"),
        (["advise", DVFS, "data.csv", "--max-slowdown", "-1"], "--max-slowdown"),
        (["collect", "--out", "new.csv", "--clocks", "fast"], "whole numbers"),
    ],
)
def test_bad_usage_ends_with_status_2_and_the_cause(model, monkeypatch, words, message):
    monkeypatch.setattr(ptx.shutil, "which", lambda name: None)
    save("data.csv", worlds.counter_rows())
    Path("spin.cu").write_text(KERNEL)
    assert message in model(*words, status=2)


@pytest.mark.parametrize("content", [b"kernel,power,predicted\nk,1,2\n", b'{"notes": 1}', b"\xff\xd8\xff"])
def test_only_our_own_files_of_the_same_kind_are_replaced(model, content):
    save("train.csv", worlds.counter_rows())
    Path("theirs").write_bytes(content)
    fitting, predicting = ("fit", "train.csv", "--kind", "counters"), ("predict", "m.json.gz", "train.csv")
    for command, ours in ((fitting, "m.json.gz"), (predicting, "answers.csv.gz")):
        assert "left alone" in model(*command, "--out", "theirs", status=2)
        for _ in range(2):
            model(*command, "--out", ours)
    assert "left alone" in model(*fitting, "--out", "answers.csv.gz", status=2)
    assert Path("theirs").read_bytes() == content


@pytest.mark.parametrize(
    ("body", "work"),
    [
        ("x[i] += 1;", None),
        ("atomicAdd(x, x[i + 1]);", "global atomics"),
        ("__shared__ int s[64]; x[i] = atomicAdd(s + (x[i] & 63), 1);", "shared atomics"),
        (
            'asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1},{%2},{%2},{%0,%1};"'
            ': "+r"(x[i]), "+r"(x[i + 1]) : "r"(i));',
            "tensor cores",
        ),
    ],
)
def test_source_unlike_the_shipped_set_is_called_so(model, body, work):
    Path("k.cu").write_text(f"__global__ void k(int* x) {{ int i = blockIdx.x * 256 + threadIdx.x; {body} }}")
    shown = " ".join(model("predict", "k.cu", "--grid", 65536, "--block", 256).split())
    assert f"unlike the training set in its use of {work}" in shown if work else "unlike" not in shown
