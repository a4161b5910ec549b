"""A jury's clips as the node's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS, auditory
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.jury import Jury
from dinwatch_convert.listening.clips import Calibrated
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.training.examples import Examples, joined

Wanted = Mapping[str, Sequence[str]]  # the names of features, by their set


@dataclass(frozen=True)
class RatedClips:
    field: str
    ratings: Floats  # by clip; NaN where nobody rated it
    sources: np.ndarray  # by clip
    features: dict[str, Floats]  # (window, audio channel, ...)
    clip_of_window: np.ndarray

    def windows_of(self, clips: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.clip_of_window, clips))

    def by_clip(self, values: Floats, windows: np.ndarray | slice = np.s_[:]) -> Floats:
        """The mean over each clip that these windows are of, in the order of the clips."""
        clips = np.unique(self.clip_of_window[windows], return_inverse=True)[1]
        return np.asarray(np.bincount(clips, values) / np.bincount(clips))


def load_rated_clips(jury: Jury, wanted: Wanted, sound_field: SoundField, jobs: int) -> RatedClips:
    work = [(clip, number, wanted, sound_field) for number, clip in enumerate(jury.clips)]
    windows = joined(parallel_map(_window_features, work, jobs, "features"))
    sources = np.array([clip.source for clip in jury.clips])
    return RatedClips(jury.field, jury.ratings, sources, windows.features, windows.goals["clip"].astype(int))


class _FeatureTap:
    """Stands in the pipeline where the model would, and keeps what it would have been given."""

    version, shortest_s, level_range_db = "", auditory.SHORTEST_S, (-np.inf, np.inf)
    outputs = frozenset[str]()

    def __init__(self, wanted: Wanted, sound_field: SoundField) -> None:
        self._wanted, self.sound_field = wanted, sound_field
        self.windows: list[dict[str, Floats]] = []

    def score(self, pressure_pa: Floats) -> dict[str, float]:
        self.windows.append({})
        for feature_set, names in self._wanted.items():
            features = FEATURE_SETS[feature_set].heard_in(self.sound_field).of_window(pressure_pa)
            self.windows[-1] |= {name: features[name] for name in names}
        return {}


def _window_features(clip: Calibrated, number: int, wanted: Wanted, sound_field: SoundField) -> Examples:
    pipeline = Pipeline(tap := _FeatureTap(wanted, sound_field), clip.full_scale_db)
    for window in clip.windows():
        pipeline.measure(window)
    if not tap.windows:
        raise UserError(f"{clip.path} is silent or under {auditory.SHORTEST_S:g} s; take it out")
    features = {name: np.array([window[name] for window in tap.windows]) for name in tap.windows[0]}
    return Examples(features, {"clip": np.full(len(tap.windows), number)})
