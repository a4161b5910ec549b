"""The cabin thesis's study of which metrics predict ratings (5.1 to 5.4)."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from dinwatch.core.errors import UserError
from dinwatch.core.markdown import Table
from dinwatch.core.tables import read_table
from dinwatch.core.units import Floats
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.training.agreement import CONSTANT, agreement
from dinwatch_convert.training.bayesian_network import BayesianNetwork

log = logging.getLogger(__name__)

LETTERS = {
    "L": "loudness_sone",
    "S": "sharpness_acum",
    "T": "tonality_tu",
    "F": "fluctuation_vacil",
    "R": "roughness_asper",
}
THESIS_FOLDS = 6

_COMBINATIONS = ("L", "LS", "LT", "LST", "LSTF", "LSTR", "LSTFR")
_MODELS: dict[str, Callable[[], Any]] = {
    "shallow": BayesianNetwork,
    "regression": LinearRegression,
    "regression-interaction": lambda: make_pipeline(
        PolynomialFeatures(interaction_only=True), LinearRegression()
    ),
    CONSTANT: DummyRegressor,
}
_ROW_LIMITS = (10, 100_000)
# As the International Soundscape Database names them
_OTHER_NAMES = {
    other: name
    for name, others in {
        "annoyance": ("relative_annoyance", "annoyance_1_10", "annoying"),
        "loudness_sone": ("n5", "loudness_n5(sonegf)"),
        "sharpness_acum": ("s", "sharpness_s(acum)"),
        "tonality_tu": ("t", "ton_hm_avg,arith(tuhms)"),
        "fluctuation_vacil": ("fs", "fs_avg,arith(vacil)"),
        "roughness_asper": ("r", "rough_hm_r(asper)"),
        "site": ("locationid",),
    }.items()
    for other in others
}


class RatedMetrics(NamedTuple):
    ratings: Floats
    metrics: Floats  # (clip, letter)
    groups: list[str]  # the clips of one group are left out together
    are_sites: bool = False


def read_rated_metrics(path: Path) -> RatedMetrics:
    columns = ["annoyance", *LETTERS.values()]
    rows = read_table(path, columns, _OTHER_NAMES)
    whole = [row for row in rows if all(map(row.cells.get, columns))]
    if len(whole) < len(rows):
        log.warning(
            "left out %d of %d rows, which lack a rating or a metric", len(rows) - len(whole), len(rows)
        )
    values = np.array([[row.number(name, -1000, 1000) for name in columns] for row in whole]).reshape(-1, 6)
    are_sites = any(row.cells.get("site") for row in whole)
    groups = [row.text("site").casefold() if are_sites else str(n) for n, row in enumerate(whole)]
    return RatedMetrics(values[:, 0], values[:, 1:], groups, are_sites)


def study(rated: RatedMetrics, folds: int | None, jobs: int) -> dict[str, Table]:
    """Without `folds`, sites are left out one at a time."""
    if not _ROW_LIMITS[0] <= len(rated.ratings) <= _ROW_LIMITS[1]:
        raise UserError(
            f"{len(rated.ratings)} clips are rated; the study takes {_ROW_LIMITS[0]} to {_ROW_LIMITS[1]}"
        )
    if (group_count := len(set(rated.groups))) < 2:
        raise UserError("all clips come from one site or source, so nothing can be left out to test on")
    folds = min(folds or (group_count if rated.are_sites else THESIS_FOLDS), group_count)
    splits = list(GroupKFold(folds, shuffle=True, random_state=0).split(rated.ratings, groups=rated.groups))
    cases = [(model, letters) for model in _MODELS if model != CONSTANT for letters in _COMBINATIONS]
    work = [(rated, splits, *case) for case in [*cases, (CONSTANT, "")]]
    columns = {"rating": rated.ratings} | dict(zip(LETTERS.values(), rated.metrics.T, strict=True))
    return {
        f"correlation over {len(rated.ratings)} ratings": [
            {"quantity": name} | {other: agreement(a, b)["pearson"] for other, b in columns.items()}
            for name, a in columns.items()
        ],
        f"{folds}-fold cross-validation": list(parallel_map(_cross_validated, work, jobs, "fitting")),
    }


def _cross_validated(
    rated: RatedMetrics, splits: list[tuple[np.ndarray, np.ndarray]], model: str, letters: str
) -> dict[str, Any]:
    inputs, predicted = (
        rated.metrics[:, [letter in letters for letter in LETTERS]],
        np.empty(len(rated.ratings)),
    )
    for seen, unseen in splits:
        predicted[unseen] = _MODELS[model]().fit(inputs[seen], rated.ratings[seen]).predict(inputs[unseen])
    return {"model": model, "inputs": ",".join(letters)} | agreement(
        predicted, rated.ratings, model == CONSTANT
    )
