"""An adapter's methods beside simpler predictors, by cross-validation with sources kept together."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.adapter import Adapter
from dinwatch_convert.adaptation.rated_clips import RatedClips
from dinwatch_convert.listening.mean_ratings import BOUNDS
from dinwatch_convert.training.agreement import CONSTANT
from dinwatch_convert.training.architectures.shallow import INPUT_FIELDS
from dinwatch_convert.training.bayesian_network import BayesianNetwork

_RESAMPLES = 2000


class Comparison(NamedTuple):
    """Over the rated clips that were tested on."""

    ratings: Floats
    sources: np.ndarray
    predictions: dict[str, Floats]
    curves: dict[str, Floats]  # of the first fold

    def errors(self, predictor: str) -> Floats:
        return np.abs(self.predictions[predictor] - self.ratings)

    def best(self, predictors: tuple[str, ...]) -> str:
        return min(predictors, key=lambda name: self.errors(name).mean())

    def gain_interval(self, predictor: str, rival: str, seed: int) -> Floats:
        """95 %, of the cut in mean absolute error, from resampling the sources."""
        groups = np.unique(self.sources, return_inverse=True)[1]
        gains, sizes = np.bincount(groups, self.errors(rival) - self.errors(predictor)), np.bincount(groups)
        draws = np.random.default_rng(seed).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
        return np.asarray(np.percentile(gains[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5]))


def labels_without(rated: RatedClips, values: Mapping[str, Floats], unseen: np.ndarray) -> Floats:
    """By clip: its rating, or else a pseudo-label, and NaN for every clip of the sources of `unseen`.

    The shallow network behind the pseudo-labels sees no rating of those sources either.
    """
    usable = ~np.isin(rated.sources, rated.sources[unseen])
    labels = np.where(usable, rated.ratings, np.nan)
    if (unrated := usable & np.isnan(rated.ratings)).any():
        metrics, seen = np.column_stack([values[name] for name in INPUT_FIELDS]), np.isfinite(labels)
        shallow = BayesianNetwork().fit(metrics[seen], labels[seen])
        labels[unrated] = np.clip(shallow.predict(metrics[unrated]), *BOUNDS[rated.field])
    return labels


def compare(
    rated: RatedClips, values: Mapping[str, Floats], adapter: Adapter, folds: int, tested_folds: int
) -> Comparison:
    """`values` are the unadapted model's, by clip."""
    judged = np.flatnonzero(np.isfinite(rated.ratings))
    splits = islice(GroupKFold(folds).split(judged, groups=rated.sources[judged]), tested_folds)
    lines = {"LAeq": "laeq_db"} | ({"unadapted, rescaled": "annoyance"} if "annoyance" in values else {})
    tested, parts, curves = [], [], {}
    for seen, unseen in tqdm(((judged[a], judged[b]) for a, b in splits), "cross-validating", tested_folds):
        predicted = {CONSTANT: np.full(len(unseen), rated.ratings[seen].mean())}
        for name, field in lines.items():
            line = np.polyfit(values[field][seen], rated.ratings[seen], 1)
            predicted[name] = np.polyval(line, values[field][unseen])
        if rated.field in values:
            predicted["unadapted"] = values[rated.field][unseen]
        labels, windows = labels_without(rated, values, unseen), rated.windows_of(unseen)
        for method in adapter.methods:
            fitted = adapter.fitted(method, labels)
            predicted[method] = rated.by_clip(fitted.predict(windows), windows)
            if len(fitted.curve) and method not in curves:
                curves[method] = fitted.curve
        tested.append(unseen)
        parts.append(predicted)
    clips = np.concatenate(tested)
    predictions = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Comparison(rated.ratings[clips], rated.sources[clips], predictions, curves)
