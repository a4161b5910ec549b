"""Fitting both mappings on scored items, beside simpler predictors, one reference left out at a time."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dinwatch.core.markdown import Table
from dinwatch.core.units import Floats
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.quality.comparison import compare
from dinwatch_convert.quality.evolved_network import EvolvedNetwork, fit_evolved
from dinwatch_convert.quality.kernel_regression import KernelRegression, fit_kernel
from dinwatch_convert.quality.mapping import ScoreMapping
from dinwatch_convert.quality.peaq.grade import VARIABLES, difference_grade
from dinwatch_convert.quality.scored_items import ScoredItems
from dinwatch_convert.training.agreement import CONSTANT, by_predictor

_FITS: dict[str, Callable[..., KernelRegression | EvolvedNetwork]] = {
    "kernel": fit_kernel,
    "evolved": fit_evolved,
}
_MOST_FOLDS = 20


def fit_mapping(items: ScoredItems, method: str | None, seed: int, jobs: int) -> tuple[ScoreMapping, Table]:
    """Without a `method`, the better one is kept."""
    inputs, scores, methods = _variables(items, jobs), items.scores, [method] if method else list(_FITS)
    splits = list(GroupKFold(min(_MOST_FOLDS, len(set(items.groups)))).split(inputs, groups=items.groups))
    work = [(methods, inputs, scores, items.groups, *split, seed) for split in splits]
    parts = list(parallel_map(_predictions, work, jobs, "cross-validating"))
    predictions = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    table = by_predictor(predictions, scores[np.concatenate([unseen for _, unseen in splits])])
    best = min((row for row in table if row["predictor"] in methods), key=lambda row: row["rmse"])
    model = _FITS[best["predictor"]](list(VARIABLES), inputs, scores, items.groups, seed)
    ranges = {
        name: (min(column), max(column)) for name, column in zip(VARIABLES, inputs.T.tolist(), strict=True)
    }
    used = {name: ranges[name] for name in model.inputs}
    return ScoreMapping(1, model, used, (scores.min().item(), scores.max().item()), best["rmse"]), table


def _variables(items: ScoredItems, jobs: int) -> Floats:
    """From the table if it has them all, or else from the files."""
    if all(name.lower() in items.rows[0].cells for name in VARIABLES):
        return np.array([[row.number(name.lower(), -1e6, 1e6) for name in VARIABLES] for row in items.rows])
    pairs = list(zip(items.paths("reference"), items.paths("test"), strict=True))
    return np.array(
        [[row[name] for name in VARIABLES] for row in parallel_map(compare, pairs, jobs, "comparing")]
    )


def _predictions(
    methods: list[str],
    inputs: Floats,
    scores: Floats,
    groups: np.ndarray,
    seen: np.ndarray,
    unseen: np.ndarray,
    seed: int,
) -> dict[str, Floats]:
    odg = np.array([[difference_grade(dict(zip(VARIABLES, row, strict=True)))] for row in inputs])
    predictions = {
        CONSTANT: np.full(len(unseen), scores[seen].mean()),
        "ODG, rescaled": Ridge(1e-9).fit(odg[seen], scores[seen]).predict(odg[unseen]),
        "ridge": make_pipeline(StandardScaler(), Ridge(1))
        .fit(inputs[seen], scores[seen])
        .predict(inputs[unseen]),
    }
    for method in methods:
        model = _FITS[method](list(VARIABLES), inputs[seen], scores[seen], groups[seen], seed)
        predicted = model.predict(inputs[unseen][:, [VARIABLES.index(name) for name in model.inputs]])
        predictions[method] = np.clip(predicted, scores[seen].min(), scores[seen].max())
    return predictions
