"""Each clip's mean rating, from a table of means or from listeners' single answers."""

import logging
from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.core.tables import MissingColumns, read_table
from dinwatch_convert.listening.answers import CLIP_NAMES, read_answers
from dinwatch_convert.listening.protocol import SCALES
from dinwatch_convert.listening.screening import FIELDS, Limits, screen

log = logging.getLogger(__name__)

BOUNDS = {field: (min(SCALES[protocol]), max(SCALES[protocol])) for protocol, field in FIELDS.items()}


def read_mean_ratings(path: Path) -> tuple[str, list[tuple[str, float]]]:
    """The field that they are for, and each clip's name and rating."""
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
