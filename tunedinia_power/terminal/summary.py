"""The table that ends a tuning run."""

import math
from collections import Counter
from collections.abc import Iterator

from tunedinia_power.results.explanation_tables import EXPLAIN_FOLDER
from tunedinia_power.results.outcome import RECORDED_PART_KEY, Outcome
from tunedinia_power.results.ranking import having, identity, is_draw, relative_error, value
from tunedinia_power.results.ratios import Ratios
from tunedinia_power.results.savings import SAVINGS_KEY, in_words
from tunedinia_power.rows import Row, failed, failure_reason, printed_unit
from tunedinia_power.terminal.explanation import print_explanation
from tunedinia_power.terminal.text import console, say, table

_FAILURES_SHOWN = 3


def quantity(number: float, name: str) -> str:
    return f"{number:.4g} {printed_unit(name)}".strip() if math.isfinite(number) else "-"


def print_summary(outcome: Outcome) -> None:
    size = " × ".join(map(str, outcome.problem_size))
    label = ", REPLAYED" if outcome.replayed else ""
    say(f"\n{outcome.name} ({size}) on {outcome.device_name or 'an unnamed device'}{label}")
    rows = outcome.highlights()
    names = list(dict.fromkeys(["time", "power", "energy", outcome.goal.objective]))
    figures = table("", *names, numeric=tuple(names))
    for title, row in rows.items():
        figures.add_row(title, *(_with_error(row, name) for name in names))
    console().print(figures)

    for title, row in rows.items():
        if title != "baseline":
            say(f"{title}: {outcome.spelt_out(row)}")
        if flags := row.get("power_flags"):
            say(f"The {title} reading is flagged {flags}; docs/measuring.md explains the flags.")
    for sentence in _comparisons(outcome):
        say(sentence)
    if verification := outcome.provenance.get("verification"):
        say(str(verification))
    if recorded_part := outcome.provenance.get(RECORDED_PART_KEY):
        say(str(recorded_part))
    say(_counts(outcome))
    reasons = Counter(str(failure_reason(row)).splitlines()[0][:160] for row in outcome.failures)
    for reason, count in reasons.most_common(_FAILURES_SHOWN):
        say(f"  {count} failed: {reason}")
    if explanation := outcome.explanation():
        print_explanation(explanation)
        say(f"As CSV, Markdown and LaTeX, the tables go into {EXPLAIN_FOLDER}/ beside the results.")


def _with_error(row: Row, name: str) -> str:
    # Energy is power times time, so its error bounds that of power.
    error = relative_error(row, "energy" if name == "power" else name)
    return quantity(value(row, name), name) + (f" ±{error:.1%}" if error and math.isfinite(value(row, name)) else "")


def _comparisons(outcome: Outcome) -> Iterator[str]:
    rows = outcome.highlights()
    lean = "leanest" if "leanest" in rows else "fastest"
    if "chosen" in rows and _same_config(rows["chosen"], rows[lean], outcome):
        yield f"The chosen configuration is the {lean}."
        del rows["chosen"]
    any_paired = False
    for title, other in ((lean, "baseline"), ("leanest", "fastest"), ("chosen", "baseline"), ("chosen", "fastest")):
        if title not in rows or other not in rows or failed(rows[other]):
            continue
        if _same_config(rows[title], rows[other], outcome):
            yield f"The {title} configuration is the {other}."
            continue
        paired = outcome.paired(rows[title], rows[other])
        any_paired |= paired is not None
        words = _paired(paired) if paired else _unpaired(rows[title], rows[other])
        origin = ", from separate readings" if not paired and SAVINGS_KEY in outcome.provenance else ""
        yield f"{title.capitalize()} against {other}: {words}{origin}."
    if any_paired:
        yield "A ± is the error of the absolute figure. Brackets hold the 95% interval of a ratio measured in pairs."


def _same_config(row: Row, other: Row, outcome: Outcome) -> bool:
    return identity(row, outcome.tune_params) == identity(other, outcome.tune_params)


def _paired(ratios: Ratios) -> str:
    parts = [in_words(ratio, name, ratios.precision) for name in ("energy", "time") if (ratio := ratios.of(name))]
    return ", ".join(parts)


def _unpaired(row: Row, other: Row) -> str:
    ratio = value(row, "time") / value(other, "time")
    time = "a draw in time" if is_draw(row, other, "time") else f"{ratio:.3g} times the time"
    if len(having([row, other], "energy")) < 2:
        return time
    change = value(row, "energy") / value(other, "energy") - 1
    energy = f"{abs(change):.1%} {'more' if change > 0 else 'less'} energy"
    return f"{'a draw in energy' if is_draw(row, other, 'energy') else energy}, {time}"


def _counts(outcome: Outcome) -> str:
    failures = len(outcome.failures)
    text = f"Of {outcome.space_size} configurations, {len(outcome.rows) - failures - len(outcome.dropped)} were "
    text += "looked up" if outcome.replayed else "measured"
    if outcome.reused:
        text += f" ({outcome.reused} in earlier runs; --fresh ignores those)"
    if outcome.dropped:
        text += f", {len(outcome.dropped)} dropped as too slow after a short timing"
    text += f", {failures} failed and {outcome.pruned} were pruned."
    combined = len(outcome.rows) + outcome.pruned - outcome.space_size
    if len(outcome.stages) > 1 and combined > 0:
        text += f" {combined} of those tried are extra: they combine the best of each stage."
    if not outcome.replayed:
        text += f" {sum(bool(row.get('confirmed')) for row in outcome.rows)} were confirmed"
        match outcome.provenance.get("confirmation"):
            case {"rounds": int(rounds), "seconds": float(seconds)}:
                text += f" in up to {rounds} paired rounds, which took {seconds:.1f} s."
            case _:
                text += " in longer windows."
    if outcome.prediction_error is not None:
        text += (
            f"\nThe search predicted {outcome.goal.objective} with a median error of {outcome.prediction_error:.1%}."
        )
    return text
