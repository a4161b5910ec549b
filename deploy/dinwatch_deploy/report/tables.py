"""A report's tables."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from dinwatch.core.indicators.days import Calendar
from dinwatch.core.indicators.tally import Tally, rounded
from dinwatch.core.markdown import Table
from dinwatch_deploy.report.exclusions import Exclusion
from dinwatch_deploy.report.sources import Quarters

Days = dict[date, list[Tally]]

# Percent highly annoyed, as a + b Lden + c Lden² (Guski et al. 2017, the WHO's review)
_CURVES = {
    "road": (78.9270, -3.1162, 0.0342),
    "rail": (38.1596, -2.05538, 0.0285),
    "air": (-50.9693, 1.0168, 0.0072),
}
CURVE_RANGE_DB = (45, 75)  # below it the road curve turns upwards again
_WORST_HOURS = 5


def highly_annoyed_percent(lden_db: float | None, source: str) -> float | None:
    if lden_db is None or not CURVE_RANGE_DB[0] <= lden_db <= CURVE_RANGE_DB[1]:
        return None
    a, b, c = _CURVES[source]
    return round(a + b * lden_db + c * lden_db**2, 2)


@dataclass
class Report:
    calendar: Calendar
    source: str | None  # road, rail or air
    exclusions: list[Exclusion]
    facade_db: float
    change: date | None
    first: date | None  # of the period; otherwise that of each node's readings
    last: date | None
    tables: dict[str, Table] = field(
        default_factory=lambda: {
            name: [] for name in ("period", "days", "worst-hours", "before-after", "exclusions")
        }
    )

    def add(self, node: str, site: str, every: Quarters) -> None:
        place: dict[str, Any] = {"node": node, "site": site or None}
        own = [exclusion for exclusion in self.exclusions if exclusion.node in (None, node)]
        excluded = {start_s for exclusion in own for start_s in exclusion.quarters_s() if start_s in every}
        kept = {start_s: tally for start_s, tally in every.items() if start_s not in excluded}
        all_days = self.calendar.by_day(every.items())
        days = self.calendar.by_day(kept.items()) if excluded else all_days
        first, last = self.first or min(all_days), self.last or max(all_days)

        def levels(start: date, end: date) -> dict[str, Any]:
            row = self._levels(days, start, end, -self.facade_db)
            if self.exclusions:
                row["lden_without_exclusions_db"] = self._levels(all_days, start, end, -self.facade_db)[
                    "lden_db"
                ]
            if self.facade_db:
                row["lden_at_facade_db"] = self._levels(days, start, end, 0)["lden_db"]
            return row

        def period(start: date, end: date) -> dict[str, Any]:
            row = {"first_date": str(start), "last_date": str(end), **levels(start, end)}
            return row | (
                {
                    f"long_term_highly_annoyed_{self.source}_percent": highly_annoyed_percent(
                        row["lden_db"], self.source
                    )
                }
                if self.source
                else {}
            )

        self.tables["days"] += [place | {"date": str(day), **levels(day, day)} for day in all_days]
        self.tables["period"].append(place | period(first, last))
        self.tables["worst-hours"] += [place | row for row in self._worst_hours(kept)]
        if self.change and first < self.change <= last:
            before, after = period(first, self.change - timedelta(days=1)), period(self.change, last)
            change_db = (
                None
                if None in (before["lden_db"], after["lden_db"])
                else rounded(after["lden_db"] - before["lden_db"])
            )
            self.tables["before-after"] += [
                place | {"part": "before", "change_db": None} | before,
                place | {"part": "after", "change_db": change_db} | after,
            ]
        for exclusion in own:
            if hours := round(
                sum(every[s].covered_s for s in exclusion.quarters_s() if s in every) / 3600, 2
            ):
                span = {
                    "start": exclusion.start.isoformat(" ", "minutes"),
                    "end": exclusion.end.isoformat(" ", "minutes"),
                }
                self.tables["exclusions"].append(
                    place | span | {"reason": exclusion.reason, "hours_left_out": hours}
                )

    def _levels(self, days: Days, first: date, last: date, correction_db: float) -> dict[str, Any]:
        dates = (first + timedelta(days=n) for n in range((last - first).days + 1))
        chosen = [days[day] for day in dates if day in days]
        periods = [Tally.total(day[part] for day in chosen) for part in range(3)]
        return self.calendar.levels(periods, self.calendar.spans_s(first, last), correction_db) | _annoyance(
            Tally.total(periods)
        )

    def _worst_hours(self, quarters: Quarters) -> Table:
        hours: dict[float, list[Tally]] = {}
        for start_s, tally in quarters.items():
            hours.setdefault(
                start_s - 60 * datetime.fromtimestamp(start_s, self.calendar.zone).minute, []
            ).append(tally)
        totals = ((start_s, Tally.total(parts)) for start_s, parts in hours.items())
        covered = [
            (t.laeq_db, s, t)
            for s, t in totals
            if t.laeq_db is not None and t.coverage(3600) >= self.calendar.settings.min_coverage
        ]
        return [
            {
                "hour": datetime.fromtimestamp(start_s, self.calendar.zone).isoformat(" ", "minutes"),
                "laeq_db": rounded(laeq_db - self.facade_db),
            }
            | {"coverage": round(tally.coverage(3600), 3), **_annoyance(tally)}
            for laeq_db, start_s, tally in sorted(covered, key=lambda hour: (-round(hour[0], 2), hour[1]))[
                :_WORST_HOURS
            ]
        ]


def _annoyance(tally: Tally) -> dict[str, Any]:
    return {
        "annoyance_mean": Tally(scores=tally.scores).indicators(0)["annoyance_mean"],
        "model": tally.model,
    }
