"""Train the network on a data set's exact labels, and fit the 0-10 scale on people's ratings.

Run it again to resume. Without --ratings the model publishes no 0-10 `annoyance`.

example:
  dinwatch train build/dataset --ratings delta_isd.csv --out build/trained
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="made by `dinwatch dataset`")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--ratings", type=Path, metavar="CSV", help="with the columns annoyance_1_10, N5, LAeq and LocationID"
    )
    parser.add_argument(
        "--ratings-credit", metavar="TEXT", help="whose ratings they are; goes into the model file"
    )
    parser.add_argument("--epochs", type=arguments.whole_number(1, 10_000), default=40, metavar="N")
    arguments.add_seed(parser)
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.training.trained import train

    train(
        options.dataset,
        options.out,
        options.ratings,
        options.ratings_credit,
        options.epochs,
        options.seed,
        options.jobs,
    )
    return 0
