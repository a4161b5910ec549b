"""Day, evening and night in local time, and Lden (Directive 2002/49/EC, Annex I).

A date owns the 24 hours from the start of its day period, so it owns the night that follows it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from dinwatch.core.config import Summaries
from dinwatch.core.indicators.tally import Tally, rounded

PERIODS = ("day", "evening", "night")
QUARTER_S = 900  # every zone's offset and every period's start is a multiple of this

_PENALTIES_DB = (0, 5, 10)
_DAY_MINUTES = 1440


def quarter_of(unix_s: float) -> int:
    return int(unix_s // QUARTER_S * QUARTER_S)


@dataclass(frozen=True)
class Calendar:
    zone: ZoneInfo
    settings: Summaries

    def edges_s(self, day: date) -> list[float]:
        """When the three periods begin, and when the night ends."""
        midnight = datetime.combine(day, time(), self.zone)
        # Adding to a local time moves the hands of the clock, whatever daylight saving does.
        return [
            (midnight + timedelta(minutes=minutes)).timestamp() for minutes in self.settings.edges_minutes
        ]

    def place(self, unix_s: float) -> tuple[date, int]:
        """The date that owns this moment, and the number of its period."""
        day = datetime.fromtimestamp(unix_s, self.zone).date()
        if unix_s < (edges_s := self.edges_s(day))[0]:
            edges_s = self.edges_s(day := day - timedelta(days=1))
        return day, sum(unix_s >= edge_s for edge_s in edges_s[1:3])

    def by_day(self, quarters: Iterable[tuple[float, Tally]]) -> dict[date, list[Tally]]:
        parts: dict[date, list[list[Tally]]] = {}
        for start_s, tally in quarters:
            day, period = self.place(start_s)
            parts.setdefault(day, [[], [], []])[period].append(tally)
        return {day: list(map(Tally.total, parts[day])) for day in sorted(parts)}

    def spans_s(self, first: date, last: date) -> list[float]:
        """How long each period lasts, over these dates together."""
        days = (self.edges_s(first + timedelta(days=n)) for n in range((last - first).days + 1))
        return [
            sum(lengths)
            for lengths in zip(*([b - a for a, b in pairwise(edges)] for edges in days), strict=True)
        ]

    def levels(
        self, periods: Sequence[Tally], spans_s: Sequence[float], correction_db: float = 0
    ) -> dict[str, Any]:
        """A period with too little coverage has no level, and then there is no Lden."""
        coverages = [tally.coverage(span_s) for tally, span_s in zip(periods, spans_s, strict=True)]
        levels_db = [
            tally.laeq_db + correction_db
            if tally.laeq_db is not None and coverage >= self.settings.min_coverage
            else None
            for tally, coverage in zip(periods, coverages, strict=True)
        ]
        # The weights are the periods' nominal hours, even in a night that gains or loses one.
        minutes = [end - start for start, end in pairwise(self.settings.edges_minutes)]
        terms = [
            m * 10 ** ((db + p) / 10)
            for m, db, p in zip(minutes, levels_db, _PENALTIES_DB, strict=True)
            if db is not None
        ]
        return {
            "lden_db": rounded(10 * math.log10(sum(terms) / _DAY_MINUTES)) if len(terms) == 3 else None,
            "coverage": round(sum(c * s for c, s in zip(coverages, spans_s, strict=True)) / sum(spans_s), 3),
            **{f"l{name}_db": rounded(db) for name, db in zip(PERIODS, levels_db, strict=True)},
            **{
                f"{name}_coverage": round(coverage, 3)
                for name, coverage in zip(PERIODS, coverages, strict=True)
            },
        }
