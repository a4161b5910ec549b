"""Measure a model, through the node's own code, against the exact metrics or against a jury.

  FOLDER               each window of each recording, at each of --levels-db, against the exact metrics
  FOLDER --jury CSV    one or more models side by side, against the ratings of calibrated clips
  --ratings CSV        the method behind the shipped 0-10 scale, one site left out at a time
  --feature-study      with --jury or --ratings instead: which metrics predict the ratings, by the cabin
                       thesis's shallow network and regressions

example:
  dinwatch evaluate recordings/evaluate --model model.tflite --plot accuracy.png
  dinwatch evaluate stimuli/ --jury ratings.csv --model a.tflite --model b.tflite
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.markdown import Table
from dinwatch.core.rows import print_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument(
        "--model", type=Path, action="append", metavar="FILE", help="default: the shipped model"
    )
    arguments.add_sound_field(parser)
    parser.add_argument(
        "--only", action="append", default=[], metavar="PATTERN", help="recordings to use; may be repeated"
    )
    parser.add_argument(
        "--levels-db",
        type=lambda text: [arguments.number(10, 120)(part) for part in text.split(",")],
        default=[45, 55, 65, 75, 85],
        metavar="DB,...",
        help="LAeq (default: 45,55,65,75,85)",
    )
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keeps the exact metrics for the next run"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="predicted against exact")
    ratings = parser.add_mutually_exclusive_group()
    ratings.add_argument("--jury", type=Path, metavar="CSV", help="as for `dinwatch adapt`")
    ratings.add_argument("--ratings", type=Path, metavar="CSV", help="as for `dinwatch train`")
    arguments.add_full_scale(parser)
    parser.add_argument(
        "--sites", metavar="SITE,...", help="sites of --ratings to report on their own as well"
    )
    parser.add_argument("--feature-study", action="store_true")
    parser.add_argument(
        "--folds",
        type=arguments.whole_number(2, 1000),
        metavar="N",
        help="of the study (default: a site each, or 6)",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    if not (options.recordings or options.ratings):
        raise UserError("name a folder of recordings, or --ratings, or both")
    if options.feature_study and not (options.jury or options.ratings):
        raise UserError("--feature-study needs --jury or --ratings")
    if len(options.model or ()) > 1 and not options.jury:
        raise UserError("several models are compared only with --jury; give one --model")
    tables = _against_ratings(options) if options.ratings else {}
    if options.recordings:
        tables |= _against_jury(options) if options.jury else _against_exact(options)
    print_tables(tables, options.format)
    return 0


def _against_ratings(options: argparse.Namespace) -> dict[str, Table]:
    if options.feature_study:
        from dinwatch_convert.training.feature_study import read_rated_metrics, study

        return study(read_rated_metrics(options.ratings), options.folds, options.jobs)
    from dinwatch_convert.training.rating_scale import cross_validate, read_ratings

    return {
        "ratings": cross_validate(
            read_ratings(options.ratings), options.sites.split(",") if options.sites else []
        )
    }


def _against_jury(options: argparse.Namespace) -> dict[str, Table]:
    from dinwatch_convert.adaptation.judging import exact_metrics, judge
    from dinwatch_convert.adaptation.jury import read_jury
    from dinwatch_convert.training.feature_study import study

    jury = read_jury(options.recordings, options.jury, options.full_scale_db)
    if options.feature_study:
        return study(exact_metrics(jury, options.field, options.jobs), options.folds, options.jobs)
    return judge(jury, options.model or [None], options.field, options.jobs)


def _against_exact(options: argparse.Namespace) -> dict[str, Table]:
    from dinwatch_convert.dataset.corpus import find_recordings, matching
    from dinwatch_convert.training import accuracy, plot

    recordings = find_recordings(options.recordings)
    chosen = matching(recordings, options.only) if options.only else recordings
    setting = accuracy.Setting(options.levels_db, (options.model or [None])[0], options.field, options.cache)
    trials = accuracy.run_trials(chosen, setting, options.jobs)
    if options.plot:
        plot.plot(trials, options.plot)
    return accuracy.summarise(trials)
