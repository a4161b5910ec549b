"""Periods to leave out, such as wind, rain and road works, from a table."""

from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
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
_COLUMNS = ("start", "end")
_LONGEST = timedelta(days=3660)
# Beside ISO 8601, as spreadsheets save them
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_TIME_FORMATS = (" %H:%M", "", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


class Exclusion(NamedTuple):
    node: str | None  # None for every node
    start: datetime
    end: datetime
    reason: str

    def quarters_s(self) -> range:
        """Every quarter hour that it touches."""
        return range(quarter_of(self.start.timestamp()), int(self.end.timestamp()), QUARTER_S)


def read_exclusions(path: Path, zone: ZoneInfo) -> list[Exclusion]:
    rows, exclusions = read_table(path, ["start", "end", "reason"], _OTHER_NAMES), []
    date_formats = _fitting_formats(rows)
    for row in rows:
        start, end = (_moment(row, column, date_formats, zone) for column in _COLUMNS)
        if not timedelta() < end - start <= _LONGEST:
            raise UserError(f"{row.place}: the end must come after the start, by at most ten years")
        exclusions.append(Exclusion(row.cells.get("node") or None, start, end, row.text("reason")))
    return exclusions


def _fitting_formats(rows: list[Row]) -> list[str]:
    """Those that read every date, so that one 31st settles the order of day and month for the table."""
    formats = list(_DATE_FORMATS)
    for row, column in product(rows, _COLUMNS):
        if not (formats := [each for each in formats if _parsed(row.text(column), each)]):
            raise _refusal(row, column, "that is no time, or is written unlike the others")
    return formats


def _moment(row: Row, column: str, date_formats: list[str], zone: ZoneInfo) -> datetime:
    """In local time unless it says otherwise. A date alone is the whole of that date."""
    text = row.text(column)
    moment, *others = {found for each in date_formats if (found := _parsed(text, each))}
    if others:
        raise _refusal(row, column, "the order of day and month would be a guess")
    moment += timedelta(days=column == "end" and len(text) <= len("2027-01-31"))
    # In the hour that comes twice, the period takes in both.
    return moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=int(column == "end"))


def _parsed(text: str, date_format: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text.replace("/", "-"))
    for time_format in _TIME_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, date_format + time_format)
    return None


def _refusal(row: Row, column: str, reason: str) -> UserError:
    return UserError(
        f"{row.place}: {column} is {row.cells[column][:40]!r}; write it as 2027-01-31 14:00, since {reason}"
    )
