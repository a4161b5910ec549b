"""Measure a model, through the node's own code, against the exact metrics.

Each window of each recording is set to each of --levels-db. With --ratings, the method behind the
0-10 scale is tested too, one site left out at a time.

example:
  dinwatch evaluate recordings/evaluate --model model.tflite --plot accuracy.png
"""

import argparse
import json
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument("--model", type=Path, metavar="FILE", help="default: the shipped model")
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
    parser.add_argument("--ratings", type=Path, metavar="CSV", help="as for `dinwatch train`")
    parser.add_argument(
        "--sites", metavar="SITE,...", help="sites of --ratings to report on their own as well"
    )
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keeps the exact metrics for the next run"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="predicted against exact")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch.core.markdown import markdown
    from dinwatch_convert.dataset.corpus import find_recordings, matching
    from dinwatch_convert.training import accuracy, plot, rating_scale

    if not (options.recordings or options.ratings):
        raise UserError("name a folder of recordings, or --ratings, or both")
    tables = {}
    if options.ratings:
        sites = options.sites.split(",") if options.sites else []
        tables["ratings"] = rating_scale.cross_validate(rating_scale.read_ratings(options.ratings), sites)
    if options.recordings:
        recordings = find_recordings(options.recordings)
        chosen = matching(recordings, options.only) if options.only else recordings
        trials = accuracy.run_trials(chosen, options.levels_db, options.model, options.cache, options.jobs)
        tables |= accuracy.summarise(trials)
        if options.plot:
            plot.plot(trials, options.plot)
    print(json.dumps(tables, indent=1) if options.format == "json" else markdown(tables))
    return 0
