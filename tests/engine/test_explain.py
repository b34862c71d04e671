import csv
import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.engine.test_session import EVERYTHING, tune
from tests.engine.toy import LEANEST, TOY
from tests.fakes import FakeGpu
from tunedinia_power.apps import Optimisation
from tunedinia_power.apps.registry import APP_NAMES, load_app
from tunedinia_power.engine import explain
from tunedinia_power.engine.events import Explaining
from tunedinia_power.errors import InputError
from tunedinia_power.report.page import write_report
from tunedinia_power.results.explanation import read_explanation, stored_explanation
from tunedinia_power.results.explanation_tables import write_explanation
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.outcome import export
from tunedinia_power.results.shipped_explanations import shipped_explanation, shipped_explanation_path
from tunedinia_power.results.stored import load_runs, save_run
from tunedinia_power.terminal.summary import print_summary
from tunedinia_power.workloads.ablation import Ablation

NAMED = replace(TOY, optimisations=(Optimisation("=more & 50% | <b>_per_ thread", ("per_thread",)),))


def plain_ablation(is_valid):
    values = {"x": [1, 2, 4], "y": ["a", "b", "c"]}
    space = [{"x": x, "y": y} for x in values["x"] for y in values["y"] if is_valid(x, y)]
    described = SimpleNamespace(optimisations=(), stages={"": list(values)})
    return Ablation(described, values, space[0], space[-1], lambda stage, anchor: space)


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    return tune(tmp_path_factory.mktemp("explained"), app=NAMED, search=EVERYTHING, explain=True)


def test_both_tables_hold_the_true_ratios(explained, capsys):
    explanation = stored_explanation(explained.provenance, "")
    assert explanation.whole.change.after == LEANEST
    effects = [*explanation.ladder, explanation.whole, *explanation.removals]
    for effect, truth in zip(effects, [0.5, 1 / 1.2, 0.5 / 1.2, 2, 1.2], strict=True):
        assert effect.ratios.energy.value == pytest.approx(truth, rel=0.005)
        assert effect.ratios.time.low < truth < effect.ratios.time.high and effect.ratios.power.verdict == "same"
    print_summary(explained)
    printed = " ".join(capsys.readouterr().out.split())
    assert "block_size_x block_size_x 32 → 64 -16." in printed and "Leanest against fastest: 20." in printed


def test_stored_runs_and_the_report_keep_the_tables_and_the_intervals(tmp_path):
    outcome = tune(tmp_path, app=NAMED, search=EVERYTHING, explain=True)
    export(outcome, tmp_path)
    assert read_explanation(tmp_path / "explain" / "toy.explain.json") == outcome.explanation()
    shown = outcome.highlights()
    saving = outcome.paired(shown["leanest"], shown["fastest"])
    for path in (save_run(outcome, tmp_path), next(tmp_path.glob("journal/*.jsonl"))):
        (stored,) = load_runs(path, print)
        assert stored.explanation() == outcome.explanation() and stored.highlights() == shown
        assert stored.paired(shown["fastest"], shown["leanest"]) == saving.inverted()
    assert replace(stored, goal=Goal("time")).explanation() is None
    write_report([stored], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"<small>−{1 - saving.energy.low:.1%} to −{1 - saving.energy.high:.1%}</small>" in page
    assert "=more &amp; 50% | &lt;b&gt;" in page


def test_disturbed_rounds_are_made_up_for(tmp_path, monkeypatch):
    monkeypatch.setattr(explain, "_USUAL_S", 0)
    gpu = FakeGpu()

    def listen(event):
        if isinstance(event, Explaining):
            gpu.processes = 2 if event.share_done == 0.25 else 1

    with pytest.warns(UserWarning, match="another process"):
        whole = tune(tmp_path, winner=LEANEST, gpu=gpu, listen=listen).explanation().whole.ratios
    assert (whole.rounds, whole.dropped_rounds, whole.flags) == (5, 1, ())


def test_a_known_winner_is_explained_without_a_search(tmp_path):
    outcome = tune(tmp_path, winner=LEANEST)
    assert len(outcome.rows) == 4 and len(stored_explanation(outcome.provenance, "").removals) == 2
    with pytest.raises(InputError, match="no valid configuration"):
        tune(tmp_path, winner=LEANEST | {"flaw": 1})


def test_the_files_keep_names_as_text(explained, tmp_path):
    explanation = replace(stored_explanation(explained.provenance, ""), replayed=True)
    stored, table, markdown, latex = write_explanation(explanation, tmp_path, "toy")
    assert read_explanation(stored) == explanation
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["table"] for row in rows] == ["ladder", "ladder", "whole", "removal", "removal"]
    assert rows[0]["optimisation"].startswith("'=more") and float(rows[0]["energy_low"]) < 0.505
    assert r"| =more \& 50% \| \<b\>\_per\_ thread | per_thread 1 → 4 |" in markdown.read_text()
    assert r"=more \& 50\% \textbar{} \textless{}b\textgreater{}\_per\_ thread & per\_thread" in latex.read_text()
    assert latex.read_text().isascii()
    assert all("REPLAYED" in path.read_text() for path in (table, markdown, latex))


def test_the_first_format_still_opens_and_a_later_or_damaged_one_is_refused(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "explanation_v1.json"
    assert read_explanation(fixture).ladder[0].ratios.energy.value == pytest.approx(0.5, rel=0.01)
    for change, message in (({"version": 2}, "version"), ({"ladder": [3]}, "damaged")):
        (tmp_path / "other.json").write_text(json.dumps(json.loads(fixture.read_text()) | change))
        with pytest.raises(InputError, match=message):
            read_explanation(tmp_path / "other.json")


def test_what_cannot_go_alone_takes_the_least_with_it():
    ablation = plain_ablation(lambda x, y: x > 1 or y != "c")
    without_x = ablation.removals(lambda config: True)[0]
    assert (without_x.after, without_x.moved(own=False)) == ({"x": 1, "y": "b"}, ["y"])


def test_a_configuration_that_fails_gives_way_to_the_next_nearest():
    ablation = plain_ablation(lambda x, y: True)
    assert ablation.removals(lambda config: config != {"x": 1, "y": "c"})[0].after == {"x": 1, "y": "b"}
    assert ablation.removals(lambda config: config["x"] > 1)[0].after is None
    assert ablation.ladder(lambda config: False)[-1].after == ablation.winner


@pytest.mark.parametrize("name", APP_NAMES)
def test_the_shipped_tables_are_whole_and_of_these_kernels(name):
    app = load_app(name)
    if not shipped_explanation_path(app).is_file():
        pytest.skip(f"{name} has no shipped explanation yet")
    explanation = shipped_explanation(app)
    assert explanation.replayed and explanation.whole.ratios.energy.verdict == "less"
    assert all(effect.ratios for effect in (*explanation.ladder, *explanation.removals))
