from dataclasses import replace
from pathlib import Path

import pytest

from tests.predict.models import worlds
from tunedinia_power.gpu.ncu import HALF_FMAS
from tunedinia_power.predict.models import fit, load_model, read_table
from tunedinia_power.predict.models.shipped import H100_SET

FIXTURES = Path(__file__).parents[2] / "fixtures"
TENSOR, INSTRUCTIONS = "sm__inst_executed_pipe_tensor.sum", "sm__inst_executed.sum"


@pytest.fixture(scope="module")
def row():
    table = read_table(H100_SET)
    return dict(zip(table.names, table.plain_rows()[table.text("kernel").index("dram_write")], strict=True))


def test_work_that_training_never_did_gets_the_whole_range_of_power():
    known = [row | {INSTRUCTIONS: 100, TENSOR: 0} for row in worlds.counter_rows()]
    model, powers = fit(known, "counters"), [row["power"] for row in known]
    rows = [known[0], known[0] | {TENSOR: 5}]
    prediction = model.predict(rows)
    assert not prediction.warnings[0] and "unlike the training set in its use of tensor cores" in prediction.warnings[1]
    assert prediction.low == pytest.approx([prediction.values[0] * model.low_factor, min(powers)])
    assert prediction.high == pytest.approx([prediction.values[0] * model.high_factor, max(powers)])
    assert (prediction.values == replace(model, likeness=None).predict(rows).values).all()


def test_atomics_that_return_a_value_count_too(row):
    model = load_model("h100-counters")
    prediction = model.predict([row | {"lts__t_sectors_op_atom.sum": 0.7 * float(row["lts__t_sectors.sum"])}])
    assert prediction.warnings[0].startswith("unlike the training set in its use of global atomics")
    assert prediction.low == pytest.approx(prediction.values * model.low_factor**2)
    earlier = replace(model, likeness=replace(model.likeness, wider_unlike=None))
    prediction = earlier.predict([row | {"lts__t_sectors_op_atom.sum": 0.7 * float(row["lts__t_sectors.sum"])}])
    assert prediction.low == pytest.approx(prediction.values * model.low_factor**3)


def test_arithmetic_on_halves_is_no_use_of_tensor_cores(row):
    count = 0.5 * float(row[INSTRUCTIONS])
    prediction = load_model("h100-counters").predict([row | {TENSOR: count, HALF_FMAS: each} for each in (count, 0)])
    assert ["tensor cores" in warning for warning in prediction.warnings] == [False, True]


@pytest.mark.parametrize(("families", "unlike"), [(4, True), (5, False)])
def test_a_set_covers_what_five_of_its_families_do(families, unlike):
    rows = [
        row | {"family": number, INSTRUCTIONS: 100, TENSOR: 20 * (number < families)}
        for number, row in enumerate(worlds.counter_rows())
    ]
    assert ("unlike" in fit(rows, "counters").predict(rows[:1]).warnings[0]) == unlike


@pytest.mark.parametrize(("version", "power"), [(1, 1), (3, 1.5)])
def test_an_input_out_of_range_widens_the_interval_from_version_3_on(version, power):
    model = load_model(FIXTURES / f"model_counters_v{version}.json.gz")
    prediction = model.predict([worlds.counter_rows()[0] | {worlds.DRAM: 1e9}])
    assert prediction.high / prediction.values == pytest.approx([model.high_factor**power], rel=1e-9)
    assert prediction.low / prediction.values == pytest.approx([model.low_factor**power], rel=1e-9)
