"""Screening listeners and clips, and averaging what is left; see docs/listening-tests.md."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import scipy.special

from dinwatch_convert.listening.answers import Answers
from dinwatch_convert.listening.protocol import SCALES, Protocol

Row = dict[str, Any]
Means = dict[str, dict[str, float]]  # by listener, then by clip

FIELDS: dict[Protocol, str] = {"absolute": "annoyance", "anchored": "relative_annoyance"}
_ROUNDING = 1e-9  # so that 4.1 - 2.1 counts as 2


@dataclass(frozen=True)
class Limits:
    difference: float = 2
    dropped_percent: float = 30
    listeners: int | None = None  # 14 for the absolute protocol, 2 for the anchored
    consistency: float = 0.7
    concordance: float = 0.8


@dataclass
class Screened:
    field: str  # what the clips' means are called
    clips: list[Row]
    listeners: list[Row]
    dropped: list[Row]
    distribution: list[Row]


def screen(answers: Answers, limits: Limits) -> Screened:
    absolute, field = answers.protocol == "absolute", FIELDS[answers.protocol]
    kept, listeners, dropped = (_screen_absolute if absolute else _screen_anchored)(answers, limits)
    for row in listeners:
        row |= {"kept": int(row["listener"] in kept), **answers.replies.get(row["listener"], {})}
    by_clip: dict[str, list[float]] = {clip: [] for clips in answers.ratings.values() for clip in clips}
    for means in kept.values():
        for clip, mean in means.items():
            by_clip[clip].append(mean)
    fewest, scale = limits.listeners or (14 if absolute else 2), SCALES[answers.protocol]
    clips: list[Row] = []
    for clip, values in sorted(by_clip.items()):
        if len(values) < fewest:
            dropped.append(_drop(None, clip, f"{len(values)} listeners are left, and {fewest} are needed"))
        else:
            low, high = _interval(values, min(scale), max(scale))
            clips.append(
                {
                    "clip": clip,
                    field: round(fmean(values), 4),
                    "listeners": len(values),
                    "ci95_low": low,
                    "ci95_high": high,
                }
            )
    counts = Counter(min(int(np.floor(row[field])), max(scale) - 1) for row in clips)
    distribution = [{"from": step, "below": step + 1, "clips": counts[step]} for step in list(scale)[:-1]]
    return Screened(field, clips, listeners, dropped, distribution)


def _drop(listener: str | None, clip: str | None, reason: str) -> Row:
    return {"listener": listener, "clip": clip, "reason": reason}


def _screen_absolute(answers: Answers, limits: Limits) -> tuple[Means, list[Row], list[Row]]:
    kept, dropped, differ = {}, [], f"differ by {limits.difference:g} or more"
    rows: list[Row] = []
    for listener, clips in answers.ratings.items():
        unsteady = {c: r for c, r in clips.items() if max(r) - min(r) >= limits.difference - _ROUNDING}
        percent = 100 * len(unsteady) / len(clips)
        rows.append({"listener": listener, "clips": len(clips), "dropped_percent": round(percent, 1)})
        if unsteady and percent >= limits.dropped_percent - _ROUNDING:
            reason = f"on {len(unsteady)} of {len(clips)} clips the ratings {differ}"
            dropped.append(_drop(listener, None, reason))
            continue
        kept[listener] = {clip: fmean(ratings) for clip, ratings in clips.items() if clip not in unsteady}
        for clip, ratings in unsteady.items():
            listed = ", ".join(f"{rating:g}" for rating in ratings)
            dropped.append(_drop(listener, clip, f"the ratings {listed} {differ}"))
    concordances = _concordances(answers, kept)
    return kept, [row | {"concordance": concordances[row["listener"]]} for row in rows], dropped


def _screen_anchored(answers: Answers, limits: Limits) -> tuple[Means, list[Row], list[Row]]:
    span = len(SCALES["anchored"]) - 1
    consistencies, consistent = {}, {}
    for listener, clips in answers.ratings.items():
        spreads = [max(ratings) - min(ratings) for ratings in clips.values() if len(ratings) > 1]
        consistencies[listener] = consistency = round(1 - fmean(spreads) / span, 3) if spreads else None
        if consistency is None or consistency >= limits.consistency:
            consistent[listener] = {clip: fmean(ratings) for clip, ratings in clips.items()}
    kept, rows, dropped = {}, [], []
    for listener, concordance in _concordances(answers, consistent).items():
        rows.append(
            {
                "listener": listener,
                "clips": len(answers.ratings[listener]),
                "consistency": consistencies[listener],
                "concordance": concordance,
            }
        )
        if listener not in consistent:
            dropped.append(
                _drop(listener, None, f"consistency {consistencies[listener]} is under {limits.consistency}")
            )
        elif concordance is not None and concordance < limits.concordance:
            dropped.append(_drop(listener, None, f"concordance {concordance} is under {limits.concordance}"))
        else:
            kept[listener] = consistent[listener]
    return kept, rows, dropped


def _concordances(answers: Answers, panel: Means) -> dict[str, float | None]:
    """Each listener's correlation with the mean of the rest of the panel, where there is one."""
    totals, counts = defaultdict[str, float](float), Counter[str]()
    for means in panel.values():
        for clip, mean in means.items():
            totals[clip] += mean
            counts[clip] += 1
    result: dict[str, float | None] = {}
    for listener, clips in answers.ratings.items():
        own = panel.get(listener, {})
        pairs = np.array(
            [
                (fmean(r), (totals[c] - own.get(c, 0)) / n)
                for c, r in clips.items()
                if (n := counts[c] - (c in own))
            ]
        )
        if len(pairs) < 3 or np.ptp(pairs[:, 1]) < _ROUNDING:
            result[listener] = None
        else:
            result[listener] = round(float(np.corrcoef(pairs.T)[0, 1]), 3) if np.ptp(pairs[:, 0]) else 0.0
    return result


def _interval(values: list[float], lowest: float, highest: float) -> tuple[float | None, float | None]:
    """Student's 95 % interval of the mean over listeners, cut to the scale."""
    if len(values) < 2:
        return None, None
    half = float(
        scipy.special.stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values))
    )
    return round(max(lowest, fmean(values) - half), 3), round(min(highest, fmean(values) + half), 3)
