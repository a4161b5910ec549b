"""Choosing stimuli that cover a corpus, by k-means on psychoacoustic features."""

import functools
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.errors import UserError
from dinwatch.core.model import Model
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, exceeded
from dinwatch_convert.listening.clips import MORE_SOURCES, Calibrated
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.psychoacoustics import tonality

log = logging.getLogger(__name__)

_FEATURES = ("loudness_sone", "sharpness_acum", "roughness_asper", "fluctuation_vacil", "tonality_tu")
_SHORTEST_S = 4


class _WithTonality(Model):
    def score(self, pressure_pa: Floats) -> dict[str, float]:
        tonality_tu = np.mean([exceeded(tonality(channel, SAMPLE_RATE_HZ).tu) for channel in pressure_pa])
        return super().score(pressure_pa) | {"tonality_tu": float(tonality_tu)}


_scorer = functools.cache(_WithTonality)


def choose(
    recordings: Sequence[Calibrated], count: int, out: Path, seed: int, jobs: int
) -> list[dict[str, Any]]:
    """Writes the window nearest to each cluster's centre into `out`, and returns a row for each."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty; choose a new --out folder")
    found = parallel_map(_candidates, [(recording,) for recording in recordings], jobs, "features")
    candidates = [(recording, row) for recording, rows in zip(recordings, found, strict=True) for row in rows]
    features = np.array([[row[name] for name in _FEATURES] for _, row in candidates])
    if (distinct := len(np.unique(features, axis=0))) < count:
        raise UserError(f"there are only {distinct} different usable windows; ask for fewer than {count}")
    # Compressed first, or the few loudest and most impulsive sounds would take most of the clusters.
    points = scale(np.column_stack([np.log(features[:, 0] + 0.1), np.sqrt(features[:, 1:])]))
    clusters = KMeans(count, n_init=4, random_state=seed).fit(points)
    distances = np.linalg.norm(points - clusters.cluster_centers_[clusters.labels_], axis=1)
    members = [np.flatnonzero(clusters.labels_ == cluster) for cluster in range(count)]
    chosen = sorted((int(each[distances[each].argmin()]), len(each)) for each in members)
    most_typical = min(chosen, key=lambda pair: float(np.linalg.norm(points[pair[0]])))[0]

    rows, wanted = [], defaultdict[Path, dict[float, str]](dict)
    for number, (index, size) in enumerate(chosen, start=1):
        recording, row = candidates[index]
        name = f"{number:03d}-{recording.path.stem[:100]}.wav"
        wanted[recording.path][row["start_s"]] = name
        rows.append(
            {
                "clip": name,
                "from": recording.name,
                **row,
                "stands_for": size,
                "anchor": int(index == most_typical),
            }
        )
    if len({candidates[index][0].source for index, _ in chosen}) == 1:
        log.warning("all these clips are of one source, and `dinwatch adapt` needs two; %s", MORE_SOURCES)
    out.mkdir(parents=True, exist_ok=True)
    for recording in (recording for recording in recordings if recording.path in wanted):
        _cut(recording, wanted[recording.path], out)
    return rows


def _candidates(recording: Calibrated) -> list[dict[str, float]]:
    pipeline, rows = Pipeline(_scorer(), recording.full_scale_db), []
    try:
        for window in recording.windows():
            result = pipeline.measure(window)
            if (
                result.scores
                and window.duration_s >= _SHORTEST_S
                and not {"clipped", "calibrator", "dead_channel"} & {*result.measurement.flags}
            ):
                scores = {name: result.scores[name] for name in _FEATURES}
                rows.append(
                    {"start_s": window.offset_s, "laeq_db": result.measurement.laeq_db or 0, **scores}
                )
    except UserError as error:
        log.warning("left out the rest of %s", error)
    return rows


def _cut(recording: Calibrated, names: dict[float, str], out: Path) -> None:
    note = ClipNote(full_scale_db=list(recording.full_scale_db), source=recording.source)
    for window in recording.windows():
        if name := names.pop(window.offset_s, None):
            write_clip(out / name, window.samples, note)
        if not names:
            return
