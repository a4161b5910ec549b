"""Sums and distributions of readings. Tallies add up exactly, so no percentile is ever averaged."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from dinwatch.core.hearing.formulas import annoyance_terms
from dinwatch.core.indicators.sample import Sample

DRIVERS = ("loudness", "sharpness", "roughness", "fluctuation")

_LEVEL_STEPS_PER_DB = 10  # the resolution of the one-second levels
_RATING_STEPS = 100
_INTERMITTENCY_MARGIN_DB = 3  # Wunderli et al. 2016
_EVENT_HYSTERESIS_DB = 3

Histogram = dict[int, int]


class Scores(msgspec.Struct, array_like=True):
    """Of one model. Annoyance is never pooled across models, whose scales may differ."""

    last_s: float = 0
    ratings: Histogram = {}
    seconds: float = 0
    drivers: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(DRIVERS))  # PA times seconds


class Tally(msgspec.Struct, array_like=True):
    covered_s: float = 0
    energy: float = 0  # 10^(LAeq / 10) times seconds
    lafmax_db: float | None = None
    lcpeak_db: float | None = None
    events: int = 0
    levels: Histogram = {}
    scores: dict[str, Scores] = {}

    def add(self, sample: Sample, events: int = 0) -> None:
        """An invalid window is left out."""
        if not sample.valid or sample.laeq_db is None:
            return
        self._add_levels(
            sample.duration_s,
            sample.duration_s * 10 ** (sample.laeq_db / 10),
            sample.lafmax_db,
            sample.lcpeak_db,
            events,
        )
        for db in sample.laeq_1s_db or ():
            step = round((db or 0) * _LEVEL_STEPS_PER_DB)
            self.levels[step] = self.levels.get(step, 0) + 1
        if sample.annoyance is None and sample.psychoacoustic_annoyance is None:
            return
        scores = self._scores_of(sample.model or "", sample.start.timestamp())
        if sample.annoyance is not None:
            _count(scores.ratings, {round(sample.annoyance * _RATING_STEPS): 1})
        if sample.psychoacoustic_annoyance is not None:
            scores.seconds += sample.duration_s
            weight = sample.psychoacoustic_annoyance * sample.duration_s
            scores.drivers = [
                total + weight * share for total, share in zip(scores.drivers, _shares(sample), strict=True)
            ]

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        total = cls()
        for part in parts:
            total._add_levels(part.covered_s, part.energy, part.lafmax_db, part.lcpeak_db, part.events)
            _count(total.levels, part.levels)
            for model, theirs in part.scores.items():
                scores = total._scores_of(model, theirs.last_s)
                _count(scores.ratings, theirs.ratings)
                scores.seconds += theirs.seconds
                scores.drivers = [a + b for a, b in zip(scores.drivers, theirs.drivers, strict=True)]
        return total

    @property
    def laeq_db(self) -> float | None:
        return 10 * math.log10(self.energy / self.covered_s) if self.energy else None

    @property
    def model(self) -> str | None:
        """The latest, whose scores alone are reported."""
        return max(self.scores, key=lambda model: self.scores[model].last_s, default=None)

    def coverage(self, span_s: float) -> float:
        return min(1, self.covered_s / span_s)

    def driver_shares(self) -> dict[str, float]:
        drivers = self.scores[self.model].drivers if self.model is not None else []
        return {
            name: part / sum(drivers) for name, part in zip(DRIVERS, drivers, strict=False) if sum(drivers)
        }

    def indicators(self, threshold_db: float) -> dict[str, Any]:
        """All that does not depend on the period's length; None where there is nothing to go on."""
        scores, levels = self.scores.get(self.model or "", Scores()), self.levels
        rated = sum(scores.ratings.values())
        values = {
            "laeq_db": self.laeq_db,
            "lafmax_db": self.lafmax_db,
            "lcpeak_db": self.lcpeak_db,
            **{
                f"la{percent}_db": _exceeded(levels, percent, _LEVEL_STEPS_PER_DB) for percent in (10, 50, 90)
            },
            "events": self.events if levels else None,
            "time_above_s": sum(n for step, n in levels.items() if step / _LEVEL_STEPS_PER_DB > threshold_db)
            if levels
            else None,
            "intermittency_percent": _intermittency_percent(levels),
            "annoyance_mean": sum(step * n for step, n in scores.ratings.items()) / rated / _RATING_STEPS
            if rated
            else None,
            "annoyance_p95": _exceeded(scores.ratings, 5, _RATING_STEPS),
            "psychoacoustic_annoyance_mean": sum(scores.drivers) / scores.seconds if scores.seconds else None,
        }
        return {name: rounded(value) for name, value in values.items()}

    def _add_levels(
        self, seconds: float, energy: float, lafmax_db: float | None, lcpeak_db: float | None, events: int
    ) -> None:
        self.covered_s, self.energy, self.events = (
            self.covered_s + seconds,
            self.energy + energy,
            self.events + events,
        )
        self.lafmax_db, self.lcpeak_db = (
            _larger(self.lafmax_db, lafmax_db),
            _larger(self.lcpeak_db, lcpeak_db),
        )

    def _scores_of(self, model: str, at_s: float) -> Scores:
        scores = self.scores.get(model) or self.scores.setdefault(model, Scores(at_s))
        scores.last_s = max(scores.last_s, at_s)
        return scores


class EventCounter:
    """An event begins when the one-second level passes the threshold, and ends 3 dB below it."""

    def __init__(self, threshold_db: float) -> None:
        self._threshold_db, self._within, self._end_s = threshold_db, False, 0.0

    def count(self, sample: Sample) -> int:
        """The events that begin in this window. Call in order."""
        start_s, count = sample.start.timestamp(), 0
        self._within &= abs(start_s - self._end_s) < 1 and bool(sample.valid)
        self._end_s = start_s + sample.duration_s
        for db in (sample.laeq_1s_db or ()) if sample.valid else ():
            within = (db or 0) > self._threshold_db - _EVENT_HYSTERESIS_DB * self._within
            count, self._within = count + (within and not self._within), within
        return count


def rounded(value: float | None, digits: int = 2) -> float | None:
    return None if value is None else round(value, digits)


def _larger(first: float | None, second: float | None) -> float | None:
    return first if second is None or (first is not None and first >= second) else second


def _count(histogram: Histogram, more: Histogram) -> None:
    for step, count in more.items():
        histogram[step] = histogram.get(step, 0) + count


def _exceeded(histogram: Histogram, percent: int, steps_per_unit: int) -> float | None:
    """The highest value that is reached for at least this share of the time."""
    left = sum(histogram.values()) * percent
    for step in sorted(histogram, reverse=True):
        if (left := left - 100 * histogram[step]) <= 0:
            return step / steps_per_unit
    return None


def _intermittency_percent(levels: Histogram) -> float | None:
    """The share of the energy in seconds more than 3 dB above the period's own level."""
    if not levels:
        return None
    power = {step: 10 ** (step / _LEVEL_STEPS_PER_DB / 10) for step in levels}
    total = sum(power[step] * count for step, count in levels.items())
    limit = total / sum(levels.values()) * 10 ** (_INTERMITTENCY_MARGIN_DB / 10)
    return float(
        100 * sum(power[step] * count for step, count in levels.items() if power[step] > limit) / total
    )


def _shares(sample: Sample) -> tuple[float, float, float, float]:
    """Loudness gives 1 of Zwicker's 1 + sqrt(wS² + wFR²); the rest is shared out as the squares are."""
    if not sample.loudness_sone:
        return 1, 0, 0, 0
    acum, asper, vacil = (
        sample.sharpness_acum or 0,
        sample.roughness_asper or 0,
        sample.fluctuation_vacil or 0,
    )
    sharp, rough = annoyance_terms(sample.loudness_sone, acum, asper, 0, math.log)
    _, modulated = annoyance_terms(sample.loudness_sone, acum, asper, vacil, math.log)
    root = math.hypot(sharp, modulated)
    scale = 1 / ((1 + root) * (root or 1))
    return (
        1 / (1 + root),
        sharp**2 * scale,
        modulated * rough * scale,
        modulated * (modulated - rough) * scale,
    )
