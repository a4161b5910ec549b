"""Adapt a model to your own listeners, and write it as a .tflite file for the fleet.

Direct training, total-tuning and fine-tuning are compared by cross-validation, with the clips of one
source kept together, and the best is trained on all clips. The shipped model's physical outputs stay as
they are. Run it again to resume one of the papers' deep networks.

example:
  dinwatch adapt stimuli/ ratings.csv --out adapted.tflite
  dinwatch adapt cabin/ ratings.csv --architecture lstm --pseudo-labels --out lstm.tflite
"""

import argparse
import json
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch_convert.commands.options import add_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, metavar="FOLDER")
    parser.add_argument(
        "ratings", type=Path, metavar="RATINGS", help="the output of `dinwatch ratings`, or its input"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the report is written beside it"
    )
    arguments.add_full_scale(parser)
    arguments.add_sound_field(parser)
    parser.add_argument(
        "--base", type=Path, metavar="FOLDER", help="from `dinwatch train` (default: the shipped model)"
    )
    parser.add_argument(
        "--pseudo-labels",
        action="store_true",
        help="also learn from unrated clips, as the shallow network rates them",
    )
    parser.add_argument("--name", default="adapted", help="begins the version that readings carry")
    parser.add_argument(
        "--folds", type=arguments.whole_number(2, 20), default=5, metavar="N", help="default: 5"
    )
    parser.add_argument(
        "--tested-folds",
        type=arguments.whole_number(1, 20),
        metavar="N",
        help="stop after this many (default: all)",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    add_training(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.adaptation.jury import read_jury
    from dinwatch_convert.training.run_folder import AUDITORY, read_record

    architecture = read_record(options.base).plan.architecture if options.base else options.architecture
    if options.architecture not in (None, architecture):
        raise UserError(f"{options.base} holds the architecture {architecture}; leave out --architecture")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    jury = read_jury(options.clips, options.ratings, options.full_scale_db, options.pseudo_labels)

    from dinwatch_convert.adaptation.adapt import Adapting
    from dinwatch_convert.training.learner import Effort

    report = Adapting(
        architecture or AUDITORY,
        options.base,
        options.out,
        options.name,
        options.ratings_credit or options.ratings.name,
        options.field,
        options.folds,
        options.tested_folds,
        Effort(options.seed, options.epochs, options.bfloat16),
        options.jobs,
    ).run(jury)
    print(json.dumps(vars(report), indent=1) if options.format == "json" else report.text())
    return 0
