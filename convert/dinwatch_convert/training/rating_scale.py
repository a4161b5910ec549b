"""The 0-10 scale: a rising, bounded curve over loudness and level, fitted on people's ratings."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import scipy.optimize
import scipy.special

from dinwatch.core.errors import UserError
from dinwatch.core.tables import read_table
from dinwatch.core.units import Floats
from dinwatch_convert.training.agreement import CONSTANT, by_predictor

_FEWEST_RATINGS = 10


class Ratings(NamedTuple):
    rating_1_10: Floats
    loudness_sone: Floats
    laeq_db: Floats
    site: np.ndarray

    def where(self, rows: np.ndarray) -> "Ratings":
        return Ratings(*(column[rows] for column in self))


class RatingScale(msgspec.Struct):
    """10 / (1 + exp(-x)), where x rises in a straight line with the mean of loudness level and LAeq.

    The two move together in rated recordings, which therefore cannot tell their weights apart.
    """

    offset: float
    per_db: float

    def logit(self, loudness_sone: Any, laeq_db: Any, log: Callable[[Any], Any] = np.log) -> Any:
        phon = 40 + 10 / float(np.log(2)) * log(loudness_sone + 1e-3)
        return self.offset + self.per_db * ((phon + laeq_db) / 2 - 75)

    def rating_1_10(self, ratings: Ratings) -> Floats:
        return np.asarray(1 + 9 * scipy.special.expit(self.logit(ratings.loudness_sone, ratings.laeq_db)))


def read_ratings(path: Path) -> Ratings:
    rows = read_table(path, ["annoyance_1_10", "n5", "laeq", "locationid"])
    if len(rows) < _FEWEST_RATINGS:
        raise UserError(f"{path} has {len(rows)} ratings; at least {_FEWEST_RATINGS} are needed")
    return Ratings(
        np.array([row.number("annoyance_1_10", 1, 10) for row in rows]),
        np.array([row.number("n5", 0, 1000) for row in rows]),
        np.array([row.number("laeq", 0, 140) for row in rows]),
        np.array([row.text("locationid").casefold() for row in rows]),
    )


def fit_scale(ratings: Ratings) -> RatingScale:
    """Least squares, with the slope at 0 or above, so that louder is never less annoying."""
    solution = scipy.optimize.least_squares(
        lambda parameters: RatingScale(*parameters).rating_1_10(ratings) - ratings.rating_1_10,
        [-1, 0.05],
        bounds=([-np.inf, 0], np.inf),
    )
    return RatingScale(*solution.x.tolist())


def cross_validate(ratings: Ratings, sites: Sequence[str] = ()) -> list[dict[str, Any]]:
    """One site left out at a time, on the ratings' own scale, beside two baselines."""
    known = np.unique(ratings.site).tolist()
    if len(known) < 2:
        raise UserError("leaving one site out at a time needs ratings from at least two sites")
    if unknown := [site for site in sites if site.casefold() not in known]:
        raise UserError(f"no ratings are from {unknown[0]!r}; the sites are {', '.join(known)}")
    predicted = {name: np.empty(len(ratings.site)) for name in ("dinwatch", "LAeq", CONSTANT)}
    for site in known:
        out = ratings.site == site
        seen, unseen = ratings.where(~out), ratings.where(out)
        predicted["dinwatch"][out] = fit_scale(seen).rating_1_10(unseen)
        predicted["LAeq"][out] = np.polyval(np.polyfit(seen.laeq_db, seen.rating_1_10, 1), unseen.laeq_db)
        predicted[CONSTANT][out] = seen.rating_1_10.mean()
    subsets = {"all": np.full(len(ratings.site), True)}
    if sites:
        subsets[", ".join(sites)] = np.isin(ratings.site, [site.casefold() for site in sites])
    return [
        {"sites": label, "clips": int(rows.sum())} | row
        for label, rows in subsets.items()
        for row in by_predictor(
            {name: values[rows] for name, values in predicted.items()}, ratings.rating_1_10[rows]
        )
    ]
