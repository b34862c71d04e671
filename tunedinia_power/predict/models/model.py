"""A fitted model of any kind: fitting, predicting, saving and loading."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath
from tunedinia_power.gpu.ncu import LATER_METRICS
from tunedinia_power.predict.models.kinds.counters import Counters
from tunedinia_power.predict.models.kinds.dvfs import Dvfs
from tunedinia_power.predict.models.kinds.protocol import Regressor, joined, listed
from tunedinia_power.predict.models.kinds.space import DesignSpace
from tunedinia_power.predict.models.likeness import Interval, Likeness
from tunedinia_power.predict.models.ptx.demand import DEMAND
from tunedinia_power.predict.models.ptx.launches import DEMAND_PREFIX
from tunedinia_power.predict.models.shipped import model_path
from tunedinia_power.predict.models.storage import decode, read_document, write_document
from tunedinia_power.predict.models.tables import columns
from tunedinia_power.predict.models.tables.table import Floats, Table, TableLike, as_table, key
from tunedinia_power.predict.models.training import KINDS, LEAST_FAMILIES, LEAST_ROWS, Training, interval, prepared

_FOLDS = 10
_LATER_COLUMNS = {"counters": LATER_METRICS, "static": tuple(DEMAND_PREFIX + name for name in DEMAND)}
"""Those that the profiles and collected sets of version 0.1 lack."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Prediction:
    """An element for each row of the table, in its order. NaN where a row lacks inputs."""

    values: Floats
    low: Floats
    high: Floats
    """The interval that held 90% of the kernels left out of training. It is wider for one unlike them."""
    warnings: list[str]
    details: dict[str, Floats]
    """Watts per unit of the chip from a counters model; power, time and energy from a dvfs model."""

    def beside(self, table: TableLike) -> tuple[list[str], list[list[object]]]:
        """The table's columns and these, as names and rows. The columns of an earlier prediction give way."""
        table = as_table(table)
        numbers = {"predicted": self.values, "predicted_low": self.low, "predicted_high": self.high, **self.details}
        added = [*numbers, "warning"]
        kept = [index for index, name in enumerate(table.names) if key(name) not in added]
        answers = zip(*(values.tolist() for values in numbers.values()), self.warnings, strict=True)
        rows = [[*(row[index] for index in kept), *new] for row, new in zip(table.plain_rows(), answers, strict=True)]
        return [*(table.names[index] for index in kept), *added], rows


@dataclass(frozen=True)
class Model:
    kind: str
    target: str
    group: str
    """The column that named the kernels, if the user chose one."""
    device: str
    """Empty if the training set did not say."""
    training_rows: int
    error: float
    """The mean relative error on kernels that were left out; for a space, on configurations."""
    low_factor: float
    high_factor: float
    regressor: Regressor
    likeness: Likeness | None = None
    """None in files before format 3, whose intervals are never widened."""
    later_columns: list[str] | None = None
    simpler: "Model | None" = None
    """It was fitted without the later columns, and answers for a table that lacks any of them."""

    def predict(self, table: TableLike, *, anchored: bool = False) -> Prediction:
        """With `anchored`, a dvfs model also uses the power that was measured with each profile."""
        table = prepared(table, self.kind, self.group, with_power=anchored)
        if self.simpler and (absent := [name for name in self.later_columns or () if not table.find(name)]):
            prediction = self.simpler.predict(table, anchored=anchored)
            log.warning("%s lacks %s, so a simpler model answers, without tensor cores", table.source, listed(absent))
            return prediction
        if isinstance(self.regressor, Dvfs):
            estimate = self.regressor.predict(table, anchored=anchored)
        elif anchored:
            raise InputError(f"only a dvfs model can be anchored, and this is a {self.kind} model")
        else:
            estimate = self.regressor.predict(table)
        if isinstance(self.regressor, Counters):
            columns.note_unused_counters(table, self.regressor.counters)
        values = estimate.values
        if self.likeness:
            ends = self.likeness.interval(self.kind, table, estimate, (self.low_factor, self.high_factor))
        else:
            ends = Interval(values * self.low_factor, values * self.high_factor, estimate.warnings)
        warnings = [
            joined(warning, f"the model is of {self.device}" if self.device and device not in ("", self.device) else "")
            for warning, device in zip(ends.warnings, _devices(table), strict=True)
        ]
        return Prediction(values, ends.low, ends.high, warnings, estimate.details)

    def findings(self) -> list[str]:
        return self.regressor.findings()

    def save(self, path: FilePath) -> None:
        write_document(path, self)


def fit(
    table: TableLike,
    kind: str,
    *,
    target: str | None = None,
    group: str | None = None,
    method: str = "default",
    seed: int = 0,
) -> Model:
    """`target` is power by default, and time for a space. `group` names the column that tells kernels apart."""
    training = Training.of(table, kind, target, group, method, seed)
    model = _fitted(training)
    later = list(filter(None, map(training.table.find, _LATER_COLUMNS.get(kind, ()))))
    if not later or not training.table.find("ptx_tensor"):
        return model
    return replace(model, later_columns=later, simpler=_simpler(training, later))


def _simpler(training: Training, later_columns: list[str]) -> Model | None:
    """Without those columns the work of tensor cores is unknown, and their rows would distort all other costs."""
    table = training.table.without(later_columns)
    rows = np.flatnonzero(table.numbers("ptx_tensor") == 0)
    if len(rows) < LEAST_ROWS or len(set(training.families[rows])) < LEAST_FAMILIES:
        return None
    families = np.unique(training.families[rows], return_inverse=True)[1]
    model = _fitted(replace(training, table=table.take(rows), families=families))
    return replace(model, likeness=model.likeness and model.likeness.blind_to_tensor_cores(model.kind))


def _fitted(training: Training) -> Model:
    kind, group, regressor = training.kind, training.options.group or "", training.fit()
    if isinstance(regressor, DesignSpace):
        errors = regressor.left_out_errors
        rows = len(errors)
    else:
        errors = np.log(training.targets / training.held_out(training.families, _FOLDS).clip(1e-9))
        rows = len(training.table)
    error = float(np.nanmean(np.abs(np.expm1(-errors))))
    devices = set(_devices(training.table))
    device = devices.pop() if len(devices) == 1 else ""
    target, likeness = training.options.target, Likeness.fit(kind, training.table, training.families, training.targets)
    return Model(kind, target, group, device, rows, error, *interval(errors), regressor, likeness)


def load_model(path: FilePath) -> Model:
    """`path` may also be `h100-static` or `h100-counters`, which ship with the package."""
    content = read_document(model_path(os.fspath(path)))
    try:
        return _decoded(content)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a sound model file: {error!r}") from error


def _decoded(content: dict[str, Any]) -> Model:
    simpler = _decoded(content["simpler"]) if content.get("simpler") else None
    return decode(Model, content, regressor=decode(KINDS[content["kind"]], content["regressor"]), simpler=simpler)


def _devices(table: Table) -> list[str]:
    """ncu's column of this name holds a number, which says nothing."""
    return (
        table.text("device") if table.find("device") and not table.is_numeric("device") else [table.device] * len(table)
    )
