"""Has a microphone, a cable or an audio link degraded?

example:
  dinwatch quality compare played.wav recorded.wav
  dinwatch quality score recorded.wav
"""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.rows import FORMATS, print_rows, print_table, print_tables

log = logging.getLogger(__name__)

_SUMMARIES = {
    "compare": "align a test file with its reference, and give PEAQ's variables and grade (ODG, 0 to -4)",
    "score": "grade files from 5 (clean) to 1 without a reference; the shipped model learnt simulated faults",
    "fit": "map PEAQ's variables to your listeners' scores, by kernel regression or an evolved network",
    "train": "train a grader on your listeners' scores, or on sound recordings with simulated faults",
    "evaluate": "count the simulated faults that a grader catches in sound recordings, and its false alarms",
}
_ITEMS_HELP = "a table with the columns test (a file), score and reference"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(
        function: Callable[[argparse.Namespace], int], example: str, formats: tuple[str, ...]
    ) -> argparse.ArgumentParser:
        sub = arguments.add_action(actions, function.__name__[1:], _SUMMARIES[function.__name__[1:]], example)
        sub.set_defaults(action=function)
        sub.add_argument("--format", choices=formats, default="table")
        return sub

    compare = action(_compare, "played.wav recorded.wav --format jsonl", FORMATS)
    compare.add_argument("reference", type=Path, metavar="REFERENCE")
    compare.add_argument("test", type=Path, metavar="TEST")
    compare.add_argument("--no-align", action="store_true", help="take the files as aligned in time and gain")
    compare.add_argument(
        "--mapping", type=Path, metavar="FILE", help="from `dinwatch quality fit`; adds a score"
    )
    score = action(_score, "*.wav", FORMATS)
    score.add_argument("files", nargs="+", type=Path, metavar="FILE")
    fit = action(_fit, "scores.csv --out mapping.json", ("table", "json"))
    fit.add_argument("source", type=Path, metavar="ITEMS", help=_ITEMS_HELP)
    fit.add_argument("--method", choices=("kernel", "evolved"), help="default: the better of the two")
    train = action(_train, "scores.csv --scale 0 100 --out grader.tflite", ("table", "json"))
    train.add_argument(
        "source", type=Path, metavar="ITEMS|FOLDER", help=f"{_ITEMS_HELP}; or recordings to add faults to"
    )
    train.add_argument(
        "--scale",
        type=arguments.number(-1000, 1000),
        nargs=2,
        default=(1, 5),
        metavar=("WORST", "BEST"),
        help="default: 1 5",
    )
    train.add_argument("--cepstra", choices=("mfcc", "gfcc"), help="default: the better of the two")
    train.add_argument("--active-only", action="store_true", help="leave out pauses")
    train.add_argument("--preset", choices=("small", "paper"), default="small")
    train.add_argument(
        "--folds", type=arguments.whole_number(2, 100), default=4, metavar="N", help="default: 4"
    )
    train.add_argument(
        "--scenes",
        type=arguments.whole_number(10, 10**6),
        default=7000,
        metavar="N",
        help="from a folder (default: 7000)",
    )
    train.add_argument("--epochs", type=arguments.whole_number(1, 10_000), metavar="N")
    train.add_argument("--name", default="grader", help="begins the model's version")
    evaluate = action(_evaluate, "recordings/evaluate", ("table", "json"))
    evaluate.add_argument("recordings", type=Path, metavar="FOLDER")
    for sub in (compare, score):
        arguments.add_channels(sub)
    for sub in (score, evaluate):
        sub.add_argument(
            "--model", type=Path, metavar="FILE", help="default: the shipped grader of microphones"
        )
    for sub in (fit, train):
        sub.add_argument("--out", type=Path, required=True, metavar="FILE")
        sub.add_argument(
            "--ratings",
            type=Path,
            metavar="FILE",
            help="from `dinwatch listen`, in place of the column score",
        )
    for sub in (fit, train, evaluate):
        arguments.add_seed(sub)
        arguments.add_jobs(sub)


def run(options: argparse.Namespace) -> int:
    return int(options.action(options))


def _compare(options: argparse.Namespace) -> int:
    from dinwatch_convert.quality.comparison import compare
    from dinwatch_convert.quality.mapping import read_mapping

    mapping = read_mapping(options.mapping) if options.mapping else None
    row = compare(options.reference, options.test, not options.no_align, options.channels)
    row = mapping.applied(row) if mapping else row
    if options.format == "jsonl":
        print_rows([row], "jsonl")
        return 0
    channels = {f"channel_{n}": channel or {} for n, channel in enumerate(row.pop("channels"), 1)}
    if options.format == "csv":
        print_rows(
            [row | {f"{n}_{name}": value for n, each in channels.items() for name, value in each.items()}],
            "csv",
        )
    else:
        table = [
            {"quantity": name, "whole": value}
            | {n: each.get(name, "") for n, each in channels.items() if len(channels) > 1}
            for name, value in row.items()
        ]
        print_table("comparison", table[2:], "table")
    return 0


def _score(options: argparse.Namespace) -> int:
    from dinwatch.core.grader import Grader
    from dinwatch_convert.quality.scoring import score

    grader, rows = Grader(options.model), []
    for path in options.files:
        try:
            rows.append(score(path, grader, options.channels))
        except UserError as error:
            log.error("%s", error)
    print_table("grades", rows, options.format)
    return 0 if len(rows) == len(options.files) else 2


def _fit(options: argparse.Namespace) -> int:
    from dinwatch_convert.quality.mapping_fit import fit_mapping
    from dinwatch_convert.quality.scored_items import read_scored_items

    items = read_scored_items(options.source, options.ratings)
    mapping, table = fit_mapping(items, options.method, options.seed, options.jobs)
    mapping.write(options.out)
    log.info(
        "wrote %s: %s, on %s",
        options.out,
        type(mapping.model).__name__,
        ", ".join(mapping.model.inputs) or "nothing",
    )
    print_tables({f"{len(items.rows)} items, references left out in turn": table}, options.format)
    return 0


def _train(options: argparse.Namespace) -> int:
    if options.source.is_dir():
        from dinwatch_convert.dataset.corpus import find_recordings
        from dinwatch_convert.quality.fault_training import train_on_faults

        recordings = find_recordings(options.source)
        train_on_faults(
            recordings, options.out, options.name, options.scenes, options.epochs, options.seed, options.jobs
        )
        return 0
    from dinwatch_convert.quality.scored_items import read_scored_items

    if options.scale[0] == options.scale[1]:
        raise UserError("--scale needs two different numbers")
    items = read_scored_items(options.source, options.ratings)

    from dinwatch_convert.quality.score_training import ScoreTraining

    training = ScoreTraining(
        options.scale,
        options.preset,
        options.active_only,
        options.epochs,
        options.folds,
        options.seed,
        options.jobs,
    )
    table = training.run(
        items, options.cepstra, options.out, options.name, (options.ratings or options.source).name
    )
    print_tables({f"{len(items.rows)} items, references left out in turn": table}, options.format)
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from dinwatch_convert.dataset.corpus import find_recordings
    from dinwatch_convert.quality.fault_trials import run_fault_trials

    print_tables(
        run_fault_trials(find_recordings(options.recordings), options.model, options.seed, options.jobs),
        options.format,
    )
    return 0
