"""Quantise a trained network to int8, and write one .tflite file that describes itself.

The ranges come from the data set's training clips. Nothing is written if, on its validation clips, any
output moves further from the float network's than --max-error-percent on average.

example:
  dinwatch convert build/trained --out model.tflite
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trained", type=Path, metavar="FOLDER", help="made by `dinwatch train`")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--dataset", type=Path, metavar="FOLDER", help="if it has moved since training")
    parser.add_argument("--name", default="custom", help="begins the version that readings carry")
    parser.add_argument(
        "--max-error-percent", type=arguments.number(0, 100), default=1.0, metavar="P", help="default: 1"
    )
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.training.conversion import convert

    convert(
        options.trained,
        options.out,
        options.dataset,
        options.name,
        options.max_error_percent / 100,
        options.jobs,
    )
    return 0
