"""`model`: fit, use and judge the predictive models, and collect data for them."""

import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tunedinia_power.cli.options import DeviceNumber
from tunedinia_power.errors import InputError
from tunedinia_power.terminal.text import console, note, printable, say, table

_MOST_CLOCK_COUNT = 100

group = typer.Typer(
    help="Predict power, time and energy without measuring everything.", no_args_is_help=True, rich_markup_mode=None
)

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file, a Kernel Tuner cache or a T4 file.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `model fit`.")]
Kind = Annotated[str, typer.Option("--kind", metavar="KIND", help="counters, dvfs, static or space.")]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="power (the default), time (that of a space), energy or a column.")
]
Group = Annotated[str | None, typer.Option("--group", metavar="COLUMN", help="What is left out together.")]
Method = Annotated[str, typer.Option(metavar="NAME", help="For dvfs: default, or svr for Wang and Chu's.")]
Seed = Annotated[int, typer.Option(metavar="N", help="For the folds, samples and trees.")]
Anchored = Annotated[bool, typer.Option("--anchored", help="dvfs: also use the power measured with each profile.")]


@group.command()
def fit(
    data: Data,
    kind: Kind,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write; gzipped if it ends in .gz.")],
    target: Target = None,
    group: Group = None,
    method: Method = "default",
    seed: Seed = 0,
) -> None:
    """Fit a model to measurements."""
    from tunedinia_power.predict import models

    _protect(out, "model", data)
    model = models.fit(models.read_table(data), kind.lower(), target=target, group=group, method=method, seed=seed)
    model.save(out)
    unseen = "configurations" if model.kind == "space" else "kernels"
    say(f"Fitted a {model.kind} model of {model.target} to {model.training_rows} rows, and wrote {out}.")
    say(
        f"With {unseen} left out its mean error is {model.error:.1%}, and 90% of the measurements lie between "
        f"{model.low_factor:.2f} and {model.high_factor:.2f} times the prediction."
    )
    for line in model.findings():
        say(line)


@group.command()
def predict(
    model_file: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A file from `model fit`, h100-static or h100-counters. Source code needs none."
        ),
    ],
    data: Annotated[
        Path | None, typer.Argument(metavar="DATA", help="A CSV file, a cache, or a .cu or .ptx file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="The file to write; else the rows are printed.")
    ] = None,
    anchored: Anchored = False,
    grid: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="Source code: blocks of the launch.")] = None,
    block: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="Source code: threads of a block.")] = None,
    kernel: Annotated[str | None, typer.Option(metavar="NAME", help="Source code: one kernel, not all.")] = None,
    shared_bytes: Annotated[int, typer.Option(min=0, metavar="N", help="Source code: dynamic shared memory.")] = 0,
    define: Annotated[
        list[str] | None, typer.Option("--define", "-D", metavar="NAME=VALUE", help="Source code: a macro; repeatable.")
    ] = None,
) -> None:
    """Add the column `predicted` to a table, or predict the power of a kernel from its code."""
    from tunedinia_power.predict.models import load_model, read_table, shipped
    from tunedinia_power.predict.models.ptx import sources
    from tunedinia_power.predict.models.tables import table as tables

    if data is None and sources.is_source(model_file):
        model_file, data = shipped.MODELS[shipped.H100_STATIC], model_file
    model_file = shipped.model_path(model_file)
    if sources.is_source(model_file) or (data and sources.is_source(data) and not model_file.exists()):
        raise InputError(f"{model_file} is not a model. {sources.HOW_TO_GET_A_MODEL}")
    if data is None:
        raise InputError("predict takes a model and then the data: `model predict MODEL DATA`")
    _protect(out, "prediction", model_file, data)
    model = load_model(model_file)
    if not sources.is_source(data):
        if grid or block or kernel or define or shared_bytes:
            raise InputError(f"a launch is described only for a .cu or .ptx file, and {data} is read as a table")
        questions = read_table(data)
    elif grid and block:
        defines = {name: value or "1" for name, _, value in (each.partition("=") for each in define or [])}
        shape = _whole_numbers("--grid", grid), _whole_numbers("--block", block)
        questions = sources.describe_source(
            model, data, *shape, kernel=kernel, shared_bytes=shared_bytes, defines=defines
        )
    else:
        raise InputError("a kernel's power depends on its launch; give --grid and --block")

    prediction = model.predict(questions, anchored=anchored)
    names, rows = prediction.beside(questions)
    if model_file in shipped.MODELS.values():
        note(shipped.OF_ONE_BOARD)
    if out:
        tables.write_table(out, names, rows)
        say(f"Wrote {len(rows)} prediction(s) of {model.target} to {out}.")
    elif sources.is_source(data):
        for row, name in enumerate(questions.text("kernel")):
            interval = f"{prediction.low[row]:.4g} to {prediction.high[row]:.4g}"
            say(f"{name}: predicted {model.target} {prediction.values[row]:.4g} (90%: {interval}) on {model.device}")
            if prediction.warnings[row]:
                note(f"{name}: {prediction.warnings[row]}")
        return
    else:
        sys.stdout.write(printable(tables.csv_text(names, rows)))
    if warned := [pair for pair in zip(questions.places, prediction.warnings, strict=True) if pair[1]]:
        note(f"{len(warned)} of {len(rows)} predictions carry a warning; {': '.join(warned[0])}")


@group.command()
def evaluate(
    data: Data,
    kind: Kind,
    target: Target = None,
    group: Group = None,
    method: Method = "default",
    seed: Seed = 0,
    sample: Annotated[float, typer.Option(metavar="PCT", help="space: the share of rows to learn from.")] = 10,
) -> None:
    """Show the error on kernels that a model has not seen, beside random folds and a constant guess."""
    from tunedinia_power.predict import models

    result = models.evaluate(
        models.read_table(data),
        kind.lower(),
        target=target,
        group=group,
        method=method,
        seed=seed,
        sample_percent=sample,
    )
    headings = ("mean error", "median error", "R²", "rows")
    shown = table(printable(result.target), *headings, numeric=headings)
    for title, score in result.scores.items():
        shown.add_row(
            title, f"{score.mean_error:.1%}", f"{score.median_error:.1%}", f"{score.r_squared:.3f}", str(score.rows)
        )
    console().print(shown)
    say(f"The 90% intervals held {result.coverage:.0%} of the unseen rows.")
    if result.unlike:
        say(
            f"{result.unlike.rows} rows were unlike the rest. Their mean error was {result.unlike.mean_error:.1%}, "
            f"and their wider intervals held {result.unlike_coverage:.0%}."
        )
    if result.families > 1:
        say(f"Of {result.families} groups, each was left out whole. Random folds flatter: they test on known kernels.")


@group.command()
def advise(
    model_file: ModelFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A profile of each kernel: clocks, time and counters.")],
    max_slowdown: Annotated[float | None, typer.Option(metavar="PCT", help="Against the top clocks.")] = None,
    anchored: Anchored = False,
) -> None:
    """Name the clocks of least energy for each kernel, by a dvfs model. No clock is changed."""
    from tunedinia_power.predict import models

    limit = math.inf if max_slowdown is None else max_slowdown
    advice = models.advise(models.load_model(model_file), models.read_table(data), limit, anchored=anchored)
    headings = ("core MHz", "memory MHz", "predicted saving", "predicted slowdown", "risk over limit")
    shown = table("kernel", *headings, "warning", numeric=headings)
    for each in advice:
        clocks = (f"{each.core_mhz:g}", f"{each.memory_mhz:g}" if each.memory_mhz else "")
        shares = (f"{each.saving:.1%}", f"{each.slowdown:.1%}", f"{each.risk:.0%}")
        shown.add_row(printable(each.kernel), *clocks, *shares, printable(each.warning))
    console().print(shown)


@group.command()
def collect(
    out: Annotated[Path, typer.Option(metavar="CSV", help="The file to write, as the run goes.")],
    family: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this app or family of microbenchmarks; repeatable.")
    ] = None,
    shapes: Annotated[int, typer.Option(metavar="N", help="Launch shapes of each kernel, up to 6.")] = 4,
    window: Annotated[float, typer.Option(metavar="SECONDS", help="The least time for each power reading.")] = 0.5,
    skip_capped: Annotated[
        bool, typer.Option("--skip-capped", help="Drop launches at the power cap; quicker.")
    ] = False,
    counters: Annotated[str, typer.Option(metavar="SOURCE", help="auto, ncu, gpm or none.")] = "auto",
    clocks: Annotated[
        str | None, typer.Option(metavar="N|MHZ,...", help="Sweep N core clocks, or these; needs root.")
    ] = None,
    mem_clocks: Annotated[str | None, typer.Option(metavar="MHZ,...", help="Sweep memory clocks; needs root.")] = None,
    max_seconds: Annotated[float | None, typer.Option(metavar="SECONDS", help="Measure only what fits.")] = None,
    device: DeviceNumber = 0,
) -> None:
    """Measure microbenchmarks and the apps' kernels on this GPU, as a training set."""
    from tunedinia_power.collect import collection

    core_mhz = _whole_numbers("--clocks", clocks) if clocks else []
    memory_mhz = _whole_numbers("--mem-clocks", mem_clocks) if mem_clocks else []
    if len(core_mhz) == 1 and 2 <= core_mhz[0] < _MOST_CLOCK_COUNT:
        core_mhz = collection.spread_core_clocks(device, core_mhz[0])
    order = collection.Order(
        out=out,
        device=device,
        families=[name.lower() for name in family or []],
        shapes=shapes,
        window_s=window,
        skip_capped=skip_capped,
        counters=counters.lower(),
        core_clocks_mhz=core_mhz,
        memory_clocks_mhz=memory_mhz,
        most_seconds=math.inf if max_seconds is None else max_seconds,
    )
    collected = collection.collect(order, say)
    kernels = len({row["kernel"] for row in collected.rows})
    say(f"Wrote {len(collected.rows)} rows of {kernels} kernels to {out}. Counters: {collected.counters}.")
    if collected.skipped:
        note(f"{len(collected.skipped)} measurement(s) were skipped, as shown above")


def _whole_numbers(option: str, text: str) -> Sequence[int]:
    if not re.fullmatch(r"\s*[0-9]{1,18}(\s*[,x]\s*[0-9]{1,18})*\s*", text):
        raise InputError(f"{option} takes whole numbers with commas between them, not {text!r}")
    return [int(word) for word in re.split("[,x]", text)]


def _protect(out: Path | None, kind: str, *inputs: Path) -> None:
    from tunedinia_power.store.ownership import require_ours

    if out and out.is_file() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} would overwrite an input; name another file")
    if out:
        require_ours(out, kind)
