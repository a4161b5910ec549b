"""A file's grade without a reference."""

import statistics
from pathlib import Path
from typing import Any

from dinwatch.core.errors import UserError
from dinwatch.core.features.cepstra import EXCERPT_S, SHORTEST_S
from dinwatch.core.grader import LOW_GRADE, Grader
from dinwatch.core.windows import file_windows


def score(path: Path, grader: Grader, inputs: list[int] | None = None) -> dict[str, Any]:
    """Each channel's median over its excerpts, as a node takes it, and the lower of these."""
    excerpts = [grader.grades(window.samples) for window in file_windows(path, inputs, EXCERPT_S)]
    graded = [[grade for grade in channel if grade is not None] for channel in zip(*excerpts, strict=True)]
    if not any(graded):
        raise UserError(f"{path} holds under {SHORTEST_S:g} s of sound")
    channels = [round(statistics.median(grades), 2) if grades else None for grades in graded]
    grade = min(filter(None, channels))
    conditions = {"dead_channel": None in channels, "degraded": grade < LOW_GRADE}
    return {
        "file": str(path),
        "grade": grade,
        "lowest_excerpt": round(min(min(grades) for grades in graded if grades), 2),
        "channels": channels,
        "flags": [flag for flag, holds in conditions.items() if holds],
        "model": grader.version,
    }
