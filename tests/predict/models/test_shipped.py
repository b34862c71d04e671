"""The H100 set and its models must stay true to the code."""

from collections import Counter

import numpy as np
import pytest

from tunedinia_power.apps.registry import APP_NAMES
from tunedinia_power.collect.recipes import FAMILIES, RECIPES
from tunedinia_power.collect.suite import prepare_suite
from tunedinia_power.gpu.compiler import nvrtc_version
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.ncu import LATER_METRICS
from tunedinia_power.predict.models import Table, fit, load_model, read_table
from tunedinia_power.predict.models.ptx.launches import all_columns
from tunedinia_power.predict.models.ptx.program import Program
from tunedinia_power.predict.models.shipped import H100_SET


@pytest.fixture(scope="module")
def table():
    return read_table(H100_SET)


def test_it_holds_every_microbenchmark_in_several_shapes(table):
    shapes = Counter(table.text("kernel"))
    assert all(shapes[recipe.name] >= 3 for recipe in RECIPES)
    assert {name for name in table.text("family") if not name.startswith("triton_")} == {*FAMILIES, *APP_NAMES}


@pytest.mark.parametrize(("kind", "most_error"), [("counters", 0.052), ("static", 0.13)])
def test_a_model_is_the_set_s_own_and_as_accurate_as_it_was(table, kind, most_error):
    shipped, fresh = load_model(f"h100-{kind}"), fit(table, kind)
    # Another scikit-learn may draw other trees.
    assert np.nanmean(np.abs(shipped.predict(table).values / fresh.predict(table).values - 1)) < 0.02
    watts = table.numbers("power")
    assert fresh.error <= min(most_error, np.mean(np.abs(watts.mean() / watts - 1)) / 2)


@pytest.mark.parametrize("kind", ["counters", "static"])
def test_a_table_with_the_columns_of_version_0_1_gets_an_answer_and_a_note(table, kind, caplog):
    model, earlier = load_model(f"h100-{kind}"), [name for name in table.names if name.startswith("ptx_demand_")]
    prediction = model.predict(table.without([*earlier, *LATER_METRICS]))
    assert "so a simpler model answers" in caplog.text
    assert np.nanmedian(np.abs(prediction.values / table.numbers("power") - 1)) < 0.08
    row = table.text("kernel").index("mma_tf32")
    assert "tensor cores" in prediction.warnings[row] and prediction.low[row] < 160 and prediction.high[row] > 690
    caplog.clear()
    assert "tensor cores" not in model.predict(table).warnings[table.text("kernel").index("triton_attention")]
    assert not caplog.text


def test_an_idle_unit_is_no_cause_for_a_warning(table):
    row = dict(zip(table.names, table.plain_rows()[0], strict=True)) | {"lts__t_sectors_op_red.sum": 0}
    assert load_model("h100-counters").predict(Table.of([row])).warnings == [""]


def test_texture_reads_are_predicted_as_well_as_the_rest(table):
    textured = np.isin(table.text("family"), ["texture", "image"])
    model, unseen = fit(table.take(np.flatnonzero(~textured)), "counters"), table.take(np.flatnonzero(textured))
    assert np.nanmean(np.abs(model.predict(unseen).values / unseen.numbers("power") - 1)) < 0.1


@pytest.mark.skipif(nvrtc_version() != (13, 0), reason="the set was compiled by NVRTC 13.0")
def test_its_static_columns_are_what_the_code_gives(table, tmp_path):
    names = list(zip(table.text("kernel"), table.text("shape"), strict=True))
    # The collection had a time limit, so a kernel may lack any one shape.
    specimens = prepare_suite(FAMILIES, 5, H100, tmp_path).specimens
    measured = {each.kernel: each for each in specimens if (each.kernel, each.shape) in names}
    for specimen in (measured[recipe.name] for recipe in RECIPES):
        (launch,), row = specimen.plan.steps, names.index((specimen.kernel, specimen.shape))
        columns = all_columns(launch, Program(specimen.ptx), specimen.cubin.kernels[launch.kernel], H100)
        assert columns == pytest.approx({name: table.numbers(name)[row] for name in columns}), specimen.name


def test_a_user_s_file_goes_before_a_shipped_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_model("h100-counters").save("h100-static")
    assert load_model("h100-static").kind == "counters"
