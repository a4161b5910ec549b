"""What the page shows of one node."""

from datetime import datetime
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from dinwatch.core.config import Summaries
from dinwatch.core.indicators.days import Calendar
from dinwatch.core.indicators.tally import Tally, rounded
from dinwatch_deploy.hub import history, overview, schema

Row = dict[str, Any]

_HISTORY_S, _TIMELINE_S, _DRIVERS_S = 30 * 86_400, 3600, 86_400


def calendar_of(timezone: str | None, fallback: ZoneInfo, settings: Summaries) -> Calendar:
    try:
        return Calendar(ZoneInfo(timezone) if timezone else fallback, settings)
    except (KeyError, ValueError, OSError):
        return Calendar(fallback, settings)


def day_rows(calendar: Calendar, quarters: list[history.Quarter]) -> list[Row]:
    """Of one site."""
    levels_only = ((start_s, Tally(tally.covered_s, tally.energy)) for start_s, _, tally in quarters)
    return [
        {"date": day} | calendar.levels(periods, calendar.spans_s(day, day))
        for day, periods in calendar.by_day(levels_only).items()
    ]


def timeline(connection: sa.Connection, node: str, now_s: float) -> list[Row]:
    return [
        {
            "start_s": s.start.timestamp(),
            "duration_s": s.duration_s,
            "valid": s.valid,
            "annoyance": s.annoyance,
            "laeq_db": s.laeq_db,
            "model": s.model,
        }
        for s in history.samples(connection, node, now_s - _TIMELINE_S, now_s + 60)
    ]


def past(connection: sa.Connection, summary: Row, calendar: Calendar, now_s: float) -> Row:
    """The last 30 days at the present site, with annoyance from the present model alone."""
    node, model = summary["node"], summary["model"]
    every = history.quarters(connection, node, now_s - _HISTORY_S, now_s + 60, calendar.settings.threshold_db)
    quarters = [quarter for quarter in every if quarter.site == (summary["site"] or "")]

    def own(tally: Tally) -> Tally:
        return Tally(
            tally.covered_s, tally.energy, scores={m: s for m, s in tally.scores.items() if m == model}
        )

    cells: dict[tuple[int, int], list[Tally]] = {}
    for start_s, _, tally in quarters:
        local = datetime.fromtimestamp(start_s, calendar.zone)
        cells.setdefault((local.weekday(), local.hour), []).append(own(tally))
    totals = {key: Tally.total(parts) for key, parts in cells.items()}
    return {
        "timezone": calendar.zone.key,
        "week": [
            {
                "weekday": weekday,
                "hour": hour,
                "laeq_db": rounded(total.laeq_db),
                "annoyance": total.indicators(0)["annoyance_mean"],
            }
            for (weekday, hour), total in totals.items()
        ],
        "days": day_rows(calendar, quarters),
        "drivers": Tally.total(
            own(tally) for start_s, _, tally in quarters if start_s > now_s - _DRIVERS_S
        ).driver_shares(),
        "changes": [
            change | {"date": calendar.place(change["start_s"])[0]}
            for change in _changes(connection, node, every, now_s)
        ],
        "gaps": overview.gaps(connection, node),
    }


def _changes(
    connection: sa.Connection, node: str, quarters: list[history.Quarter], now_s: float
) -> list[Row]:
    table = schema.calibrations
    moments = {
        "site": sorted(
            (min((s.last_s for s in q.tally.scores.values()), default=q.start_s), q.start_s, q.site)
            for q in quarters
        ),
        "model": sorted(
            (s.last_s, q.start_s, model) for q in quarters for model, s in q.tally.scores.items()
        ),
        "calibration": [
            (s, s, text)
            for s, text in connection.execute(
                sa.select(table.c.start_s, table.c.description).filter_by(node=node).order_by(table.c.start_s)
            )
        ],
    }
    changes = []
    for kind, values in moments.items():
        for (last_s, _, before), (_, start_s, after) in pairwise(values):
            if before != after and start_s > now_s - _HISTORY_S:
                changes.append({"start_s": max(start_s, last_s), "kind": kind, "to": after})
    return sorted(changes, key=lambda change: change["start_s"])
