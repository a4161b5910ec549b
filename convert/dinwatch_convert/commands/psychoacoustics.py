"""Compute loudness, sharpness, roughness, fluctuation strength, tonality and annoyance exactly.

The rows are those of `dinwatch analyze`, without the 0-10 rating and with tonality and the two tonal
variants of annoyance. Each metric is the value exceeded 5 % of the window, as the mean of the channels.

example:
  dinwatch psychoacoustics street.wav --full-scale-db 120 --format jsonl
"""

import argparse
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from dinwatch.core import arguments, file_batch
from dinwatch.core.rows import Row

if TYPE_CHECKING:
    from dinwatch.core.pipeline import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    file_batch.add_arguments(parser)
    parser.add_argument(
        "--window-s",
        type=arguments.number(0.25, 600),
        default=8,
        metavar="S",
        help="seconds a row (default: 8)",
    )


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.psychoacoustics.scorer import ExactScorer

    return file_batch.run(options, partial(ExactScorer, options.field), _row, options.window_s)


def _row(result: "Result") -> Row:
    from dinwatch_convert.psychoacoustics import Metrics

    measured = msgspec.to_builtins(result.measurement)
    del measured["annoyance"], measured["model"]
    exact = {field.name: result.scores.get(field.name) for field in fields(Metrics)}
    return {"duration_s": measured["duration_s"], **exact, **measured}
