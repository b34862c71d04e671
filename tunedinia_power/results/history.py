"""A live run's memory: its rows, written through to the journal, and read back from it after a restart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tunedinia_power.config_space import ConfigSpace
from tunedinia_power.results.ranking import identity
from tunedinia_power.rows import ERROR_KEY, Row, failed

JOURNAL_FOLDER = "journal"

Record = Mapping[str, Any]


def _read_only(record: Record) -> None:
    raise TypeError("this history has no journal to write to")


class History:
    """Records are `started`, a `screened` row, a further `window`, and `finished`, which retires the windows.

    A `dropped` row has no energy. Only `dropped` and `tried` give it, so whatever needs one measures it again.
    A paired window names its series, its round and its place in that. `finished` holds what the rounds showed.
    """

    def __init__(
        self,
        records: Iterable[Record],
        names: Sequence[str],
        run_id: str = "",
        append: Callable[[Record], None] = _read_only,
    ) -> None:
        self.names, self._run_id, self._append = list(names), run_id, append
        self._rows: dict[tuple[Any, ...], Row] = {}
        self._dropped: dict[tuple[Any, ...], Row] = {}
        self._tried: dict[tuple[Any, ...], None] = {}
        self._ours: set[tuple[Any, ...]] = set()
        self._open_windows: dict[tuple[Any, ...], list[Row]] = {}
        self._retired_windows: dict[tuple[Any, ...], list[Row]] = {}
        self._open_rounds: dict[str, list[dict[tuple[Any, ...], Row]]] = {}
        self.conclusions: Record = {}
        """Of the last run that finished: its `confirmed` rows and further `provenance`, where it recorded them."""
        for record in records:
            if record["kind"] == "screened":
                self._remember(record["row"], record["run"], self._rows)
            elif record["kind"] == "dropped":
                self._remember(record["row"], record["run"], self._dropped)
            elif record["kind"] == "window" and "round" in record:
                rounds = self._open_rounds.setdefault(record["series"], [])
                if record["place"] == 0:
                    rounds[record["round"] :] = [{}]  # It may replace one that was cut short.
                for last in rounds[-1:]:
                    last[self._key(record["row"])] = record["row"]
            elif record["kind"] == "window":
                self._open_windows.setdefault(self._key(record["row"]), []).append(record["row"])
            elif record["kind"] == "finished":
                self._retired_windows, self._open_windows = self._open_windows, {}
                self._open_rounds, self.conclusions = {}, record

    def row(self, config: Mapping[str, Any]) -> Row | None:
        return self._rows.get(self._key(config))

    def known_row(self, config: Mapping[str, Any]) -> Row:
        return self._rows[self._key(config)]

    def rows(self, configs: ConfigSpace) -> list[Row]:
        """Of those among `configs` that were tried, in the order of trying."""
        return [row for row in self._rows.values() if row in configs]

    def dropped(self, configs: ConfigSpace) -> list[Row]:
        """Of those among `configs` that have not been measured since."""
        return [row for key, row in self._dropped.items() if key not in self._rows and row in configs]

    def tried(self) -> list[Row]:
        """Every row, those that were dropped included, in the order of trying."""
        return [self._rows.get(key) or self._dropped[key] for key in self._tried]

    def all_rows(self) -> list[Row]:
        return list(self._rows.values())

    def last_windows(self, row: Row) -> list[Row]:
        """The unpaired ones of the last run that finished."""
        return [] if failed(row) else self._retired_windows.get(self._key(row), [])

    def is_from_this_run(self, config: Mapping[str, Any]) -> bool:
        """True also for rows of this run's earlier workers."""
        return self._key(config) in self._ours

    def start(self, about: Mapping[str, Any]) -> None:
        """`about` lets the journal be exported without the app."""
        self._write("started", about=about)

    def add(self, row: Row) -> None:
        self._write("screened", row=row)
        self._remember(row, self._run_id, self._rows)

    def add_dropped(self, row: Row) -> None:
        self._write("dropped", row=row)
        self._remember(row, self._run_id, self._dropped)

    def add_failure(self, config: Mapping[str, Any], reason: str) -> Row:
        row = {**{name: config[name] for name in self.names}, ERROR_KEY: reason}
        self.add(row)
        return row

    def add_window(self, row: Row) -> None:
        self._write("window", row=row)

    def take_window(self, config: Mapping[str, Any]) -> Row | None:
        """A window that an interrupted confirmation measured; each is given out once."""
        waiting = self._open_windows.get(self._key(config))
        return waiting.pop(0) if waiting else None

    def add_paired_window(self, series: str, number: int, place: int, row: Row) -> None:
        self._write("window", series=series, round=number, place=place, row=row)

    def open_rounds(self, series: str) -> list[dict[tuple[Any, ...], Row]]:
        """Those that an interrupted run measured."""
        return self._open_rounds.get(series, [])

    def finish(self, confirmed: Sequence[Row] = (), provenance: Mapping[str, Any] | None = None) -> None:
        self._write("finished", confirmed=list(confirmed), provenance=provenance or {})

    def _write(self, kind: str, **contents: object) -> None:
        self._append({"kind": kind, "run": self._run_id, **contents})

    def _remember(self, row: Row, run_id: str, rows: dict[tuple[Any, ...], Row]) -> None:
        rows[self._key(row)], self._tried[self._key(row)] = row, None
        if run_id == self._run_id:
            self._ours.add(self._key(row))

    def _key(self, config: Mapping[str, Any]) -> tuple[Any, ...]:
        return identity(config, self.names)
