"""Periods to leave out, such as wind, rain and road works, from a table."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dinwatch.core.errors import UserError
from dinwatch.core.indicators.days import QUARTER_S, quarter_of
from dinwatch.core.tables import Row, read_table

_OTHER_NAMES = {
    "from": "start",
    "since": "start",
    "to": "end",
    "until": "end",
    "cause": "reason",
    "why": "reason",
}
_LONGEST = timedelta(days=3660)


class Exclusion(NamedTuple):
    node: str | None  # None for every node
    start: datetime
    end: datetime
    reason: str

    def quarters_s(self) -> range:
        """Every quarter hour that it touches."""
        return range(quarter_of(self.start.timestamp()), int(self.end.timestamp()), QUARTER_S)


def read_exclusions(path: Path, zone: ZoneInfo) -> list[Exclusion]:
    exclusions = []
    for row in read_table(path, ["start", "end", "reason"], _OTHER_NAMES):
        start, end = _moment(row, "start", zone), _moment(row, "end", zone)
        if not timedelta() < end - start <= _LONGEST:
            raise UserError(f"{row.place}: the end must come after the start, by at most ten years")
        exclusions.append(Exclusion(row.cells.get("node") or None, start, end, row.text("reason")))
    return exclusions


def _moment(row: Row, column: str, zone: ZoneInfo) -> datetime:
    """In local time unless it says otherwise. A date alone is the whole of that date."""
    try:
        moment = datetime.fromisoformat(text := row.text(column).replace("/", "-"))
    except ValueError:
        problem = "write it as 2027-01-31 14:00, since the order of day and month would be a guess"
        raise UserError(f"{row.place}: {column} is {row.cells[column][:40]!r}; {problem}") from None
    moment += timedelta(days=column == "end" and len(text) <= len("2027-01-31"))
    # In the hour that comes twice, the period takes in both.
    return moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=int(column == "end"))
