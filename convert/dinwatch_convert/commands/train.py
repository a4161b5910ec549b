"""Train a network on a data set's exact labels. Run it again to resume.

The auditory network learns every metric, and gets its 0-10 `annoyance` from --ratings. The papers'
architectures learn psychoacoustic annoyance, and get theirs from `dinwatch adapt --base`.

example:
  dinwatch train build/dataset --ratings delta_isd.csv --out build/trained
  dinwatch train build/dataset --architecture dual-branch --out build/dual-branch
"""

import argparse
import logging
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch_convert.commands.options import add_training

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="made by `dinwatch dataset`")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--ratings", type=Path, metavar="CSV", help="with the columns annoyance_1_10, N5, LAeq and LocationID"
    )
    parser.add_argument(
        "--clips",
        type=arguments.whole_number(2, 999_999),
        metavar="N",
        help="train on no more than this many",
    )
    add_training(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.dataset.store import split_clips
    from dinwatch_convert.training.rating_scale import fit_scale, read_ratings
    from dinwatch_convert.training.run_folder import AUDITORY

    is_auditory = options.architecture in (None, AUDITORY)
    if options.ratings and not is_auditory:
        raise UserError(
            f"--ratings is for {AUDITORY}; fit {options.architecture} to ratings with `dinwatch adapt`"
        )
    scale = fit_scale(read_ratings(options.ratings)) if options.ratings else None
    split_clips(options.dataset)  # before TensorFlow takes its seconds to load

    from dinwatch_convert.training.learner import Effort
    from dinwatch_convert.training.run import Run

    effort = Effort(options.seed, options.epochs, options.bfloat16)
    job = Run(options.dataset, options.out, options.clips, effort, options.jobs)
    if is_auditory:
        job.train_auditory(scale, options.ratings_credit or (options.ratings.name if scale else ""))
    else:
        job.train_paper(options.architecture)
    log.info("trained; next: dinwatch convert %s --out model.tflite", options.out)
    return 0
