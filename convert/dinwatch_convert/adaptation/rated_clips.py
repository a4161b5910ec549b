"""Clips with their mean ratings, as the node's features."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.tables import MissingColumns, read_table
from dinwatch.core.units import Floats
from dinwatch_convert.listening.answers import CLIP_NAMES, read_answers
from dinwatch_convert.listening.clips import LONGEST_STIMULUS_S, Calibrated, find_clips, named
from dinwatch_convert.listening.protocol import SCALES
from dinwatch_convert.listening.screening import FIELDS, Limits, screen
from dinwatch_convert.parallel import parallel_map

log = logging.getLogger(__name__)

BOUNDS = {field: (min(SCALES[protocol]), max(SCALES[protocol])) for protocol, field in FIELDS.items()}
_CLIP_LIMITS = (10, 10_000)


@dataclass(frozen=True)
class RatedClips:
    field: str  # annoyance or relative_annoyance
    ratings: Floats  # by clip
    sources: list[str]  # by clip
    features: dict[str, Floats]  # (window, audio channel, ...)
    clip_of_window: np.ndarray


def load_rated_clips(
    folder: Path, ratings_path: Path, full_scale_db: Sequence[float] | None, jobs: int
) -> RatedClips:
    field, rated = _mean_ratings(ratings_path)
    clips = named(find_clips(folder, full_scale_db), [name for name, _ in rated])
    if not _CLIP_LIMITS[0] <= len(clips) <= _CLIP_LIMITS[1]:
        raise UserError(
            f"{len(clips)} clips have a mean rating; adapting takes from {_CLIP_LIMITS[0]} to "
            f"{_CLIP_LIMITS[1]}"
        )
    if (commonest := Counter(clip.name for clip in clips).most_common(1)[0])[1] > 1:
        raise UserError(
            f"{ratings_path} rates {commonest[0]} more than once; average it with `dinwatch ratings`"
        )
    windows = list(parallel_map(_window_features, [(clip,) for clip in clips], jobs, "features"))
    return RatedClips(
        field,
        np.array([rating for _, rating in rated]),
        [clip.source for clip in clips],
        {name: np.array([window[name] for clip in windows for window in clip]) for name in auditory.SHAPES},
        np.repeat(np.arange(len(clips)), [len(clip) for clip in windows]),
    )


def _mean_ratings(path: Path) -> tuple[str, list[tuple[str, float]]]:
    try:
        screened = screen(read_answers(path), Limits())
    except MissingColumns:
        for field in ("relative_annoyance", "annoyance"):
            try:
                rows = read_table(path, ["clip", field], CLIP_NAMES)
            except MissingColumns:
                continue
            return field, [(row.text("clip"), row.number(field, *BOUNDS[field])) for row in rows]
        raise UserError(
            f"{path} needs the columns clip and annoyance, as `dinwatch ratings` writes them"
        ) from None
    kept = sum(row["kept"] for row in screened.listeners)
    log.info(
        "screening kept %d listeners and %d clips; `dinwatch ratings` shows why", kept, len(screened.clips)
    )
    return screened.field, [(row["clip"], row[screened.field]) for row in screened.clips]


class _FeatureTap:
    """Stands in the pipeline where the model would, and keeps what it would have been given."""

    version, shortest_s, level_range_db = "", auditory.SHORTEST_S, (-np.inf, np.inf)
    outputs = frozenset[str]()

    def __init__(self) -> None:
        self.windows: list[dict[str, Floats]] = []

    def score(self, pressure_pa: Floats) -> dict[str, float]:
        channels = [auditory.features(channel) for channel in pressure_pa]
        self.windows.append(
            {name: np.array([channels[0][name], channels[-1][name]]) for name in auditory.SHAPES}
        )
        return {}


def _window_features(clip: Calibrated) -> list[dict[str, Floats]]:
    if clip.duration_s > LONGEST_STIMULUS_S:
        raise UserError(
            f"{clip.path} is over {LONGEST_STIMULUS_S} s long, too long for one rating to describe it"
        )
    pipeline = Pipeline(tap := _FeatureTap(), clip.full_scale_db)
    for window in clip.windows():
        pipeline.measure(window)
    if not tap.windows:
        raise UserError(
            f"{clip.path} is silent or under {auditory.SHORTEST_S:g} s; take it out of the ratings"
        )
    return tap.windows
