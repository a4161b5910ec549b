"""The clips of a folder with their mean ratings."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.units import Floats
from dinwatch_convert.listening.clips import LONGEST_STIMULUS_S, Calibrated, find_clips, named
from dinwatch_convert.listening.mean_ratings import read_mean_ratings

_CLIP_LIMITS = (10, 10_000)


class Jury(NamedTuple):
    field: str  # annoyance or relative_annoyance
    clips: list[Calibrated]
    ratings: Floats  # NaN for a clip that nobody rated


def read_jury(
    folder: Path, ratings_path: Path, full_scale_db: Sequence[float] | None, with_unrated: bool = False
) -> Jury:
    field, rated = read_mean_ratings(ratings_path)
    found = find_clips(folder, full_scale_db)
    clips = named(found, [name for name, _ in rated])
    counts = Counter(clip.name for clip in clips)
    unrated = [clip for clip in found if with_unrated and clip.name not in counts]
    if not _CLIP_LIMITS[0] <= len(clips) <= _CLIP_LIMITS[1] - len(unrated):
        raise UserError(
            f"{len(clips)} clips have a mean rating; at least {_CLIP_LIMITS[0]} must, "
            f"among at most {_CLIP_LIMITS[1]} in all"
        )
    if (commonest := counts.most_common(1)[0])[1] > 1:
        raise UserError(
            f"{ratings_path} rates {commonest[0]} more than once; average it with `dinwatch ratings`"
        )
    if with_unrated and not unrated:
        raise UserError(f"every clip in {folder} is rated, so there is none to give a pseudo-label")
    for clip in (*clips, *unrated):
        if clip.duration_s > LONGEST_STIMULUS_S:
            raise UserError(
                f"{clip.path} is over {LONGEST_STIMULUS_S} s long, too long for one rating to describe it"
            )
    return Jury(field, clips + unrated, np.array([rating for _, rating in rated] + [np.nan] * len(unrated)))
