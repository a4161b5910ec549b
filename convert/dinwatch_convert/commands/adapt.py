"""Adapt the shipped model to your own listeners, and write it as a .tflite file for the fleet.

Direct training, total-tuning and fine-tuning are compared by cross-validation, with the clips of one
source kept together, and the best is trained on all clips. The physical outputs stay as they are.

example:
  dinwatch adapt stimuli/ ratings.csv --out adapted.tflite
"""

import argparse
import json
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, metavar="FOLDER")
    parser.add_argument(
        "ratings", type=Path, metavar="RATINGS", help="the output of `dinwatch ratings`, or its input"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the report is written beside it"
    )
    arguments.add_full_scale(parser, required=False)
    parser.add_argument(
        "--base", type=Path, metavar="FOLDER", help="from `dinwatch train` (default: the shipped model)"
    )
    parser.add_argument(
        "--ratings-credit", metavar="TEXT", help="whose ratings they are; goes into the model file"
    )
    parser.add_argument("--name", default="adapted", help="begins the version that readings carry")
    parser.add_argument(
        "--folds", type=arguments.whole_number(2, 20), default=5, metavar="N", help="default: 5"
    )
    arguments.add_seed(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table")
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.adaptation.rated_clips import load_rated_clips

    options.out.parent.mkdir(parents=True, exist_ok=True)
    rated = load_rated_clips(options.clips, options.ratings, options.full_scale_db, options.jobs)

    from dinwatch_convert.adaptation.adapt import adapt

    report = adapt(
        rated,
        options.ratings_credit or options.ratings.name,
        options.base,
        options.out,
        options.name,
        options.folds,
        options.seed,
        options.jobs,
    )
    options.out.with_name(f"{options.out.stem}-report.md").write_text(report.text(), encoding="utf-8")
    print(json.dumps(vars(report), indent=1) if options.format == "json" else report.text())
    return 0
