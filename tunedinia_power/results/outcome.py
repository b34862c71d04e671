"""What a tuning run found, and writing it out."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tunedinia_power.errors import InputError
from tunedinia_power.results.explanation import EXPLANATION_KEY, Explanation, stored_explanation
from tunedinia_power.results.explanation_tables import write_explanation
from tunedinia_power.results.goal import Goal
from tunedinia_power.results.ranking import FASTEST, LEANEST, best_row, having, identity
from tunedinia_power.results.ratios import Ratios
from tunedinia_power.results.savings import paired_ratios
from tunedinia_power.rows import Row, failed, is_dropped, is_missed, is_reading, numeric_columns
from tunedinia_power.store.headers import create_device_targets
from tunedinia_power.store.ownership import require_ours
from tunedinia_power.store.results import joinable_results, read_results, store_results
from tunedinia_power.store.results_file import incompleteness
from tunedinia_power.store.selection import Objective

REPORT_NAME = "report.html"
GLOSSARY_KEY = "parameters"
"""In a run's provenance: for each parameter its `meaning`, and `labels` by the text of its values."""
SPACE_BOUND_KEY = "space_at_most"
"""In the provenance of a run whose file does not say how large its space was: the most that it can be, or None."""
RECORDED_PART_KEY = "recorded_part"
"""In the provenance of what comes from a recording that lacks some of the space: sentences that say so."""
SECONDS_KEY = "seconds"
"""In a live run's provenance: how long its last worker spent on each activity."""
_SUMMARY_KEYS = (
    "time",
    "steady_time",
    "time_error",
    "power",
    "energy",
    "energy_error",
    "edp",
    "confirmed",
    "throttled",
)


@dataclass(frozen=True, slots=True)
class StageRows:
    stage: str
    space_size: int
    rows: list[Row]


def staged_size(stage_sizes: Sequence[int]) -> int:
    """Each stage after the first shares one configuration, its starting point, with the stage before."""
    return sum(stage_sizes) - (len(stage_sizes) - 1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    name: str
    goal: Goal
    source: str | None
    tune_params: Mapping[str, list[Any]]
    device_name: str
    problem_size: tuple[int | str, ...]
    fingerprint: str | None = None
    stages: list[StageRows]
    rows: list[Row]
    """In the order of trying, with confirmed values in place of screened ones."""
    baseline: Row | None
    """None for a space that is not an app's."""
    reused: int = 0
    """Rows taken from the journal of an earlier run."""
    predictions: list[tuple[float, float]] = field(default_factory=list)
    """Of the objective: what the learned search predicted, and what was then measured."""
    replayed: bool
    provenance: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, Any] = field(default_factory=dict)
    """What a live workload tells its caller. It is not stored."""
    top_rows_only: bool = False
    """Read from a results file, which keeps neither the other rows nor the order of trying."""

    @property
    def incompleteness(self) -> str | None:
        return incompleteness(self.provenance)

    @property
    def space_is_known(self) -> bool:
        """If not, `space_size` counts only what the file held, and a search may have left out the rest."""
        return SPACE_BOUND_KEY not in self.provenance

    @property
    def space_in_words(self) -> str:
        bound = self.provenance.get(SPACE_BOUND_KEY)
        if self.space_is_known:
            return f"{self.space_size:,}"
        return f"at most {bound:,}" if isinstance(bound, int) else "an unknown number"

    @property
    def space_size(self) -> int:
        return staged_size([stage.space_size for stage in self.stages])

    @property
    def pruned(self) -> int:
        tried = {identity(row, self.tune_params) for stage in self.stages for row in stage.rows}
        return max(0, self.space_size - len(tried))

    @property
    def dropped(self) -> list[Row]:
        """The rows that were too slow to come near the best, and so have a time but no energy."""
        return list(filter(is_dropped, self.rows))

    @property
    def tried(self) -> int:
        return len(self.rows)

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if failed(row)]

    @property
    def prediction_error(self) -> float | None:
        """The median, relative to what was measured."""
        errors = [abs(predicted / measured - 1) for predicted, measured in self.predictions if measured]
        return statistics.median(errors) if errors else None

    def meaning(self, name: str) -> str:
        """Of a parameter; empty if the run states none."""
        return str(self._glossary_entry(name).get("meaning") or "")

    def label(self, name: str, setting: object) -> str:
        """A few words for one value of a choice; empty for other parameters."""
        labels = self._glossary_entry(name).get("labels")
        return str(labels.get(str(setting), "")) if isinstance(labels, Mapping) else ""

    def spelt_out(self, row: Row) -> str:
        """The row's configuration, as in `structure=2 (register strips) block_size_x=64`."""
        labelled = ((name, row[name], self.label(name, row[name])) for name in self.tune_params)
        return " ".join(f"{name}={setting}" + (f" ({label})" if label else "") for name, setting, label in labelled)

    def _glossary_entry(self, name: str) -> Mapping[str, Any]:
        glossary = self.provenance.get(GLOSSARY_KEY)
        entry = glossary.get(name) if isinstance(glossary, Mapping) else None
        return entry if isinstance(entry, Mapping) else {}

    def require(self, objective: str) -> None:
        if not having(self.rows, objective):
            if any(is_missed(row, objective) for row in self.rows):
                raise InputError(f"{self.name} has no measured {objective}: readings of 0 or less count as missed")
            columns = ", ".join(numeric_columns(self.rows, self.tune_params))
            raise InputError(f"{self.name} has no measured {objective}; it has {columns or 'no measurements'}")

    def paired(self, row: Row, other: Row) -> Ratios | None:
        """`row` over `other`, if the run measured the two in pairs."""
        return paired_ratios(self.provenance, row, other)

    def explanation(self) -> Explanation | None:
        """None also where another goal has since made another configuration the winner."""
        stored = stored_explanation(self.provenance, self.name)
        if stored is None or not having(self.rows, self.goal.objective):
            return None
        winner = best_row(self.rows, self.goal)
        if any(winner.get(name) != setting for name, setting in (stored.whole.change.after or {}).items()):
            return None
        return replace(stored, replayed=self.replayed)

    def highlights(self) -> dict[str, Row]:
        """The baseline, the fastest and the leanest, and the goal's own winner where that is another question."""
        goal = self.goal
        shown = {"baseline": self.baseline} if self.baseline else {}
        goals = {"fastest": FASTEST, "leanest": LEANEST}
        if goal.max_slowdown is not None or goal.order not in (FASTEST.order, LEANEST.order):
            goals["chosen"] = goal
        return shown | {
            label: best_row(self.rows, each) for label, each in goals.items() if having(self.rows, each.objective)
        }


def file_stem(text: str) -> str:
    """A name from a user's file, made safe to stand in a path."""
    return re.sub(r"[^\w-]+", "_", text) or "unnamed"


def results_path(folder: Path, name: str, objective: str) -> Path:
    return folder / (f"{name}.json" if objective == "energy" else f"{name}.{file_stem(objective)}.json")


def check_targets(
    folder: Path, name: str, objective: str, *, higher_is_better: bool | None = None, replayed: bool = False
) -> None:
    """Before any tuning: refuse a folder where this run's files would replace what we did not write."""
    check_export(folder, name, objective, higher_is_better=higher_is_better, replayed=replayed)
    require_ours(folder / REPORT_NAME, "report")


def check_export(folder: Path, name: str, objective: str, *, higher_is_better: bool | None, replayed: bool) -> None:
    """Raise what `export` would raise about the files that are there. With no direction given, theirs will do."""
    path = results_path(folder, name, objective)
    require_ours(path, "json")
    require_ours(path.with_suffix(".h"), "header")
    if path.is_file() and path.stat().st_size:
        if higher_is_better is None:
            higher_is_better = read_results(path).objective.higher_is_better
        joinable_results(path, name, Objective(objective, higher_is_better), replayed=replayed)


def export(outcome: Outcome, folder: Path) -> tuple[Path, Path]:
    """Write the top configurations and the header, and return their paths; and any explanation. Nothing is measured."""
    goal = outcome.goal
    path = results_path(folder, outcome.name, goal.objective)
    require_ours(path.with_suffix(".h"), "header")
    highlights = {
        label: {
            "tunable_parameters": {name: row[name] for name in outcome.tune_params},
            **{
                key: row[key]
                for key in (*_SUMMARY_KEYS, goal.objective)
                if key in row and not (is_reading(key) and is_missed(row, key))
            },
        }
        for label, row in outcome.highlights().items()
    }
    space_size = outcome.space_size if outcome.space_is_known else None
    counts = {"space": space_size, "tried": len(outcome.rows), "failed": len(outcome.failures)}
    counts |= {"dropped": len(outcome.dropped)} if outcome.dropped else {}
    stated = {key: each for key, each in outcome.provenance.items() if key != EXPLANATION_KEY}
    store_results(
        path,
        outcome.name,
        outcome.source,
        outcome.tune_params,
        outcome.problem_size,
        # Missed readings were pointed out when the run was read.
        [row for row in outcome.rows if not is_missed(row, goal.objective)] or outcome.rows,
        {"device_name": outcome.device_name},
        top=goal.top,
        objective=goal.objective,
        objective_higher_is_better=goal.higher_is_better,
        top_by=goal.top_by,
        max_slowdown=goal.max_slowdown,
        input_fingerprint=outcome.fingerprint,
        provenance={**stated, "configurations": counts, **highlights},
        replayed=outcome.replayed,
    )
    header = path.with_suffix(".h")
    create_device_targets(header, path, problem_size=outcome.problem_size, input_fingerprint=outcome.fingerprint)
    if explanation := outcome.explanation():
        write_explanation(explanation, folder, path.stem)
    return path, header
