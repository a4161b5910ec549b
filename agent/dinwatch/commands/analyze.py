"""Run the node's pipeline on audio files, and print one row for each 8 s window.

A short file, or the last part of a long one, gives a row flagged short_window. Under 2 s it has
levels but no scores, and a remainder under 0.25 s is left out.

example:
  dinwatch analyze street.wav --full-scale-db 120 --format csv
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from dinwatch.core import file_batch
from dinwatch.core.rows import Row

if TYPE_CHECKING:
    from dinwatch.core.hearing.core_loudness import SoundField
    from dinwatch.core.pipeline import Result, Scorer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    file_batch.add_arguments(parser)
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="a .tflite file (default: the shipped model)"
    )


def run(options: argparse.Namespace) -> int:
    from dinwatch.core.units import WINDOW_S

    return file_batch.run(options, partial(_model, options.model, options.field), _row, WINDOW_S)


@cache
def _model(path: Path | None, sound_field: "SoundField") -> "Scorer":
    from dinwatch.core.model import Model

    return Model(path, sound_field)


def _row(result: "Result") -> Row:
    row: Row = msgspec.to_builtins(result.measurement)
    return row
