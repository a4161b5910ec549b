"""A table of test files with listeners' scores."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.tables import Row, read_table
from dinwatch.core.units import Floats
from dinwatch_convert.listening.mean_ratings import read_mean_ratings

log = logging.getLogger(__name__)

_OTHER_NAMES = {"mos": "score", "mushra_mean": "score", "rating": "score", "file": "test", "clip": "test"}
_ITEM_LIMITS = (10, 2000)


class ScoredItems(NamedTuple):
    rows: list[Row]
    folder: Path  # that the files' names start from
    scores: Floats
    groups: np.ndarray  # the items of one reference are left out together

    def paths(self, column: str) -> list[Path]:
        return [self.folder / row.text(column).replace("\\", "/") for row in self.rows]


def read_scored_items(path: Path, ratings: Path | None) -> ScoredItems:
    """With `ratings` from a listening test, the scores are its screened means, found by the files' names."""
    listed = read_table(path, ["test"] if ratings else ["test", "score"], _OTHER_NAMES)
    rows = [row for row in listed if row.text("test") != row.cells.get("reference")]
    if len(rows) < len(listed):
        log.info("left out %d hidden references", len(listed) - len(rows))
    if not _ITEM_LIMITS[0] <= len(rows) <= _ITEM_LIMITS[1]:
        raise UserError(
            f"{path} has {len(rows)} items; from {_ITEM_LIMITS[0]} to {_ITEM_LIMITS[1]} are needed"
        )
    scores = _listened(rows, ratings) if ratings else [row.number("score", -1000, 1000) for row in rows]
    if not np.ptp(scores):
        raise UserError(f"every item of {path} has the same score, so there is nothing to learn")
    groups = np.array([row.cells.get("reference") or row.text("test") for row in rows])
    if len(set(groups)) < 2:
        log.warning("all items have one reference, so the errors below hold for that sound alone")
        groups = np.arange(len(rows))
    return ScoredItems(rows, path.parent, np.array(scores), groups)


def _listened(rows: list[Row], ratings: Path) -> list[float]:
    means, scores = dict(read_mean_ratings(ratings)[1]), []
    for row in rows:
        parts = row.text("test").replace("\\", "/").split("/")
        if not (found := [name for first in range(len(parts)) if (name := "/".join(parts[first:])) in means]):
            raise UserError(
                f"{row.place}: {ratings} has no mean rating for {row.text('test')}; remove the row"
            )
        scores.append(means[found[0]])
    return scores
