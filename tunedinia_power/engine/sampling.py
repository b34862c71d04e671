"""Which configurations a recording measures, and which of them it reads a second time."""

from collections.abc import Callable, Sequence

from tunedinia_power.results.pooling import pool
from tunedinia_power.results.ranking import FASTEST, LEANEST, ranked
from tunedinia_power.rows import Row

MOST_SWEPT = 240
"""A stage of up to this many configurations is recorded whole."""
SPREAD = 90
"""Drawn at random from a larger one, so that the recording shows its bad parts too."""
SEARCHED = ((LEANEST, 110), (FASTEST, 20))
"""How many more the learned search then picks, for each goal in turn. An earlier run's count for the first."""

SECOND_WINDOW_S = 0.2
_LEAST_READ_AGAIN = ((LEANEST, 6), (FASTEST, 2))
_MOST_READ_AGAIN = 20


def read_again(
    rows: Sequence[Row], baseline: Row, window: Callable[[Row], Row | None], progress: Callable[[float], None]
) -> list[Row]:
    """Confirmed rows. Luck had a part in the first readings, so the best are read again until the leaders have been."""
    certain = [baseline, *(row for goal, count in _LEAST_READ_AGAIN for row in ranked(rows, goal)[:count])]
    waiting, confirmed = list(rows), list[Row]()
    for done in range(_MOST_READ_AGAIN):
        leaders = [row for goal, _ in _LEAST_READ_AGAIN for row in ranked([*confirmed, *waiting], goal)[:1]]
        row = next((each for each in (*certain, *leaders) if each in waiting), None)
        if row is None:
            break
        progress(done / _MOST_READ_AGAIN)
        waiting.remove(row)
        if second := window(row):
            confirmed.append(pool(row, [second]))
    return confirmed
