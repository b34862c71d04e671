"""A table of measurements in memory, and writing one as CSV."""

import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tunedinia_power.errors import InputError
from tunedinia_power.files.atomic import FilePath, write_gzipped_by_name
from tunedinia_power.files.cells import COMMA, POINT, as_cell, is_missing, number_in, proven_marks, readings

Floats = NDArray[np.float64]

VERSION_COLUMN = "tunedinia_format"
SET_VERSION = 1
"""Of the training sets that `model collect` writes."""


@runtime_checkable
class DataFrame(Protocol):
    """What is used of pandas's, which is slow to import."""

    @property
    def index(self) -> Any: ...

    def reset_index(self) -> Any: ...

    def to_dict(self, orient: Any) -> Any: ...


def complete_rows(values: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(values).all(axis=1))


def key(name: str) -> str:
    """Column names match whatever their letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    rows: list[list[str]]
    places: list[str]
    """Where each row came from, such as "line 7"."""
    marks: frozenset[str] = frozenset({POINT})
    """The decimal marks that the file is known to use."""
    parameters: tuple[str, ...] = ()
    """The tunable parameters, where the table came from a cache."""
    objective: str | None = None
    device: str = ""
    """Of a cache. Other tables may have a column for it."""

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]] | DataFrame, source: str = "the data") -> Self:
        if isinstance(records, DataFrame):
            # A named index holds data, as after `set_index` or `groupby`.
            frame: Any = records.reset_index() if any(records.index.names) else records
            if not frame.columns.is_unique:
                raise InputError(f"{source} has two columns of the same name")
            return cls.of(frame.to_dict("records"), source)
        names = list(dict.fromkeys(name for record in records for name in record))
        rows = [["" if record.get(name) is None else str(record[name]) for name in names] for record in records]
        return cls(source, list(map(str, names)), rows, [f"row {number}" for number in range(1, len(rows) + 1)])

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *candidates: str) -> str | None:
        """The table's own name for the first of these columns that it has."""
        return next(
            (self.names[self._indices[key(name)][0]] for name in candidates if key(name) in self._indices), None
        )

    def require(self, what: str, *candidates: str) -> str:
        if name := self.find(*candidates):
            return name
        shown = ", ".join(self.names[:12]) + (", ..." if len(self.names) > 12 else "")
        raise InputError(f"{self.source} has no column for {what} ({' or '.join(candidates)}); it has {shown}")

    def text(self, name: str) -> list[str]:
        first, *others = self._indices[key(self.require("a value that is needed", name))]
        if any(row[other] != row[first] for other in others for row in self.rows):
            raise InputError(f"{self.source}: columns {first + 1} and {others[0] + 1} are both named {name!r}")
        return [row[first] for row in self.rows]

    def numbers(self, name: str) -> Floats:
        """NaN where a value is missing. Other text is refused."""
        cells = self.text(name)
        marks = proven_marks(cells) or self.marks
        values: dict[str, float] = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = math.nan if is_missing(cell) else number_in(cell, marks)
            except ValueError as error:
                raise InputError(f"{self.source}, {self.places[cells.index(cell)]}, column {name!r}: {error}") from None
        return np.array([values[cell] for cell in cells], dtype=float)

    def at_least(self, name: str, least: float = 0) -> Floats:
        values = self.complete_numbers(name)
        self.refuse(values < least, name, f"it must be {least:g} or more")
        return values

    def complete_numbers(self, name: str) -> Floats:
        values = self.numbers(name)
        self.refuse(np.isnan(values), name, "a number is needed")
        return values

    def refuse(self, bad: NDArray[np.bool_], name: str, why: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"{self.source}, {self.places[row]}, column {name!r}: {why}, not {self.text(name)[row]!r}")

    def is_numeric(self, name: str) -> bool:
        """Whether it holds numbers in a tenth of its rows at least, and more numbers than text."""
        counts = Counter(self.text(name))
        numbers = sum(count for cell, count in counts.items() if readings(cell))
        missing = sum(count for cell, count in counts.items() if is_missing(cell))
        return numbers >= len(self) / 10 and numbers > len(self) - numbers - missing

    def take(self, rows: Iterable[int]) -> Self:
        chosen = list(rows)
        return replace(self, rows=[self.rows[row] for row in chosen], places=[self.places[row] for row in chosen])

    def without(self, names: Collection[str]) -> Self:
        kept = [index for index, name in enumerate(self.names) if name not in names]
        rows = [[row[index] for index in kept] for row in self.rows]
        return replace(self, names=[self.names[index] for index in kept], rows=rows)

    def with_numbers(self, name: str, values: Floats) -> Self:
        """With these in the column of that name, which is added if it is new."""
        at = self.names.index(name) if name in self.names else len(self.names)
        mark = COMMA if self.marks == {COMMA} else POINT
        cells = (number_cell(value).replace(POINT, mark) for value in values.tolist())
        rows = [[*row[:at], cell, *row[at + 1 :]] for row, cell in zip(self.rows, cells, strict=True)]
        return replace(self, names=[*self.names[:at], name, *self.names[at + 1 :]], rows=rows)

    def plain_rows(self) -> list[list[str]]:
        """The rows with decimal points and without thousands separators, where that can be done safely."""
        if self.marks != {COMMA}:
            return self.rows
        return [[_with_point(cell) for cell in row] for row in self.rows]

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            if key(name):
                indices.setdefault(key(name), []).append(index)
        return indices


def _with_point(cell: str) -> str:
    return cell.replace(POINT, "").replace(COMMA, POINT) if COMMA in readings(cell) else cell


def number_cell(value: float) -> str:
    """Three decimals could pass for thousands."""
    text = "" if math.isnan(value) else f"{value:.15g}"
    return text + "0" * (len(set(readings(text).values())) > 1)


TableLike = Table | DataFrame | Sequence[Mapping[str, Any]]


def as_table(data: TableLike) -> Table:
    if isinstance(data, str | os.PathLike):
        raise InputError(f"a table is needed, not the name {data}; read_table reads a file")
    return data if isinstance(data, Table) else Table.of(data)


def write_table(path: FilePath, names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As CSV, gzipped if the name ends in .gz."""
    text = csv_text(names, rows)
    write_gzipped_by_name(path, text)


def csv_text(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def quoted(value: object) -> str:
        cell = as_cell(value)
        # Some spreadsheets split at semicolons, which must not start a new cell with a formula in it.
        cell = re.sub(r"(?<=[;\t\r\n])(?=[\s\"]*[=+@-])", "'", cell)
        return '"' + cell.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', cell) else cell

    return "".join(",".join(map(quoted, row)) + "\n" for row in [names, *rows])
