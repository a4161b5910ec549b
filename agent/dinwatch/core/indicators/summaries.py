"""The step from readings to summaries."""

import datetime as dt
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from dinwatch.core.config import Config
from dinwatch.core.indicators.days import Calendar
from dinwatch.core.indicators.sample import Sample
from dinwatch.core.indicators.tally import EventCounter, Tally
from dinwatch.core.reading import utc_time

_JITTER_S = 1  # a window that begins this little before a closed period's end belongs to the next


class Summary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A period at one node; null with too little coverage. `seq` is the reading that closed it."""

    schema: Literal[1]
    node: str
    site: str | None
    store_id: str
    seq: int
    period: Literal["interval", "day"]
    start: dt.datetime
    end: dt.datetime
    coverage: Annotated[float, Meta(description="The share of the period with valid readings")]
    valid: Annotated[Literal[0, 1], Meta(description="1 if the coverage is enough")]
    flags: list[str]
    model: Annotated[str | None, Meta(description="The latest; only its scores are counted")]
    laeq_db: float | None
    lafmax_db: float | None
    lcpeak_db: float | None
    la10_db: Annotated[float | None, Meta(description="The one-second level exceeded 10 % of the time")]
    la50_db: float | None
    la90_db: float | None
    threshold_db: float
    events: Annotated[int | None, Meta(description="Rises of the one-second level above threshold_db")]
    time_above_s: int | None
    intermittency_percent: float | None
    annoyance_mean: float | None
    annoyance_p95: float | None
    psychoacoustic_annoyance_mean: float | None
    date: Annotated[
        dt.date | msgspec.UnsetType, Meta(description="A day only. It owns the night after it")
    ] = msgspec.UNSET
    lden_db: float | msgspec.UnsetType | None = msgspec.UNSET
    lday_db: float | msgspec.UnsetType | None = msgspec.UNSET
    levening_db: float | msgspec.UnsetType | None = msgspec.UNSET
    lnight_db: float | msgspec.UnsetType | None = msgspec.UNSET
    day_coverage: float | msgspec.UnsetType = msgspec.UNSET
    evening_coverage: float | msgspec.UnsetType = msgspec.UNSET
    night_coverage: float | msgspec.UnsetType = msgspec.UNSET


class _Open(msgspec.Struct):
    """A period that is being filled. A day has a tally for each of its three parts."""

    start_s: float
    end_s: float
    site: str | None
    tallies: list[Tally]
    flags: set[str] = set()


class Summariser:
    """Its state follows from the readings alone, so a restart rebuilds it from the outbox."""

    def __init__(self, config: Config) -> None:
        self._settings = config.summaries
        self._calendar = (
            Calendar(ZoneInfo(config.node.timezone), config.summaries) if config.node.timezone else None
        )
        self._events = EventCounter(config.summaries.threshold_db)
        self._open: dict[str, _Open] = {}
        self._closed_s = 0.0

    def add(self, sample: Sample) -> list[dict[str, Any]]:
        """The fields, identity aside, of each summary that this reading ends."""
        start_s, events, ended = sample.start.timestamp(), self._events.count(sample), []
        start_s = self._closed_s if 0 < self._closed_s - start_s < _JITTER_S else start_s
        for kind, first_s, end_s, part in self._places(sample, start_s):
            if (period := self._open.get(kind)) and (period.start_s, period.site) != (first_s, sample.site):
                ended.append(self._close(kind))
            period = self._open.get(kind) or self._open.setdefault(
                kind, _Open(first_s, end_s, sample.site, [Tally(), Tally(), Tally()])
            )
            period.tallies[part].add(sample, events)
            period.flags.update(sample.flags)
            if start_s + sample.duration_s >= end_s:
                ended.append(self._close(kind))
                self._closed_s = end_s
        return ended

    def _places(self, sample: Sample, start_s: float) -> list[tuple[str, float, float, int]]:
        length_s = 60 * self._settings.interval_minutes
        offset = sample.start.astimezone(self._calendar.zone).utcoffset() if self._calendar else None
        # By the local quarter hour, but never by whole hours, which would make daylight saving move the grid.
        first_s = start_s - (start_s + (offset.total_seconds() % 3600 if offset else 0)) % length_s
        places = [("interval", round(first_s), round(first_s) + length_s, 0)]
        if not (self._calendar and sample.is_dated):
            return list(places)
        day, part = self._calendar.place(start_s)
        edges_s = self._calendar.edges_s(day)
        return [*places, ("day", edges_s[0], edges_s[-1], part)]

    def _close(self, kind: str) -> dict[str, Any]:
        period, settings = self._open.pop(kind), self._settings
        total = Tally.total(period.tallies)
        coverage = total.coverage(period.end_s - period.start_s)
        enough = coverage >= settings.min_coverage and total.covered_s > 0
        fields = {
            "period": kind,
            "site": period.site,
            "start": utc_time(period.start_s),
            "end": utc_time(period.end_s),
            "coverage": round(coverage, 3),
            "valid": int(enough),
            "flags": sorted(period.flags),
            "model": total.model,
            "threshold_db": settings.threshold_db,
        } | (total if enough else Tally()).indicators(settings.threshold_db)
        if kind == "day" and self._calendar:
            day, _ = self._calendar.place(period.start_s)
            fields |= {"date": day} | self._calendar.levels(period.tallies, self._calendar.spans_s(day, day))
        return fields
