"""Model files against a jury's ratings, through the node's own pipeline."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.markdown import Table
from dinwatch.core.model import Model
from dinwatch.core.pipeline import Pipeline, Scorer
from dinwatch_convert.adaptation.jury import Jury
from dinwatch_convert.listening.clips import Calibrated
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.psychoacoustics.scorer import ExactScorer
from dinwatch_convert.training import agreement
from dinwatch_convert.training.feature_study import LETTERS, RatedMetrics

_model = functools.cache(Model)


def judge(jury: Jury, models: Sequence[Path | None], sound_field: SoundField, jobs: int) -> dict[str, Table]:
    """None is the shipped model. The constant is the best one for these very ratings, their median."""
    predictions = {agreement.CONSTANT: np.full(len(jury.ratings), np.median(jury.ratings))}
    for path in models:
        if jury.field not in (model := _model(path, sound_field)).outputs:
            raise UserError(
                f"{path or 'the shipped model'} gives no {jury.field}; fit it with `dinwatch adapt`"
            )
        work = [(clip, path, sound_field, jury.field) for clip in jury.clips]
        predictions[model.version] = np.array(list(parallel_map(_rating, work, jobs, model.version)))
    return {
        f"against the ratings of {len(jury.clips)} clips": agreement.by_predictor(predictions, jury.ratings),
        "mean absolute error by rating": agreement.by_interval(predictions, jury.ratings),
    }


def exact_metrics(jury: Jury, sound_field: SoundField, jobs: int) -> RatedMetrics:
    work = [(clip, ExactScorer(sound_field), list(LETTERS.values())) for clip in jury.clips]
    metrics = np.array(list(parallel_map(_mean_scores, work, jobs, "psychoacoustics")))
    return RatedMetrics(jury.ratings, metrics, [clip.source for clip in jury.clips])


def _rating(clip: Calibrated, model: Path | None, sound_field: SoundField, field: str) -> float:
    return _mean_scores(clip, _model(model, sound_field), [field])[0]


def _mean_scores(clip: Calibrated, scorer: Scorer, fields: list[str]) -> list[float]:
    pipeline = Pipeline(scorer, clip.full_scale_db)
    if not (scored := [scores for window in clip.windows() if (scores := pipeline.measure(window).scores)]):
        raise UserError(f"{clip.path} is silent or under {scorer.shortest_s:g} s; take it out of the ratings")
    return [float(np.mean([scores[field] for scores in scored])) for field in fields]
