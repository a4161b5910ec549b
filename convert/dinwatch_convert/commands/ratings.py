"""Screen listeners' ratings and average them by clip.

The input is the folder of `dinwatch listen`, or a CSV or xlsx table with a row for each rating and the
columns listener, clip and rating. With --format csv or jsonl, what was dropped goes to standard error.

example:
  dinwatch ratings test/ --format csv > ratings.csv
"""

import argparse
import json
import sys
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.rows import FORMATS, print_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ratings", type=Path, metavar="FILE")
    parser.add_argument(
        "--protocol", choices=("absolute", "anchored"), help="of a table (default: absolute, 0 to 10)"
    )
    parser.add_argument(
        "--equal-at", type=int, choices=(0, 4), default=0, help="4 for an anchored table from 1 to 7"
    )
    parser.add_argument(
        "--format", choices=(*FORMATS, "json"), default="table", help="json holds the whole report"
    )
    limits = parser.add_argument_group("thresholds")
    for name, kind, default, meaning in (
        (
            "--difference",
            arguments.number(0.01, 11),
            2,
            "absolute: drop a listener's clip whose ratings differ by this or more",
        ),
        (
            "--dropped-percent",
            arguments.number(0, 101),
            30,
            "absolute: drop a listener with this share dropped, or more",
        ),
        ("--min-consistency", arguments.number(0, 1), 0.7, "anchored: drop a listener below this"),
        ("--min-concordance", arguments.number(-1, 1), 0.8, "anchored: drop a listener below this"),
    ):
        limits.add_argument(
            name, type=kind, default=default, metavar="X", help=f"{meaning} (default: {default})"
        )
    limits.add_argument(
        "--min-listeners",
        type=arguments.whole_number(1, 10_000),
        metavar="N",
        help="drop a clip with fewer (default: 14; anchored, 2)",
    )


def run(options: argparse.Namespace) -> int:
    from dinwatch.core.markdown import markdown
    from dinwatch_convert.listening.answers import read_answers
    from dinwatch_convert.listening.screening import Limits, screen

    limits = Limits(
        options.difference,
        options.dropped_percent,
        options.min_listeners,
        options.min_consistency,
        options.min_concordance,
    )
    result = screen(read_answers(options.ratings, options.protocol, options.equal_at), limits)
    screening = {
        "distribution": result.distribution,
        "listeners": result.listeners,
        "dropped": result.dropped,
    }
    if options.format == "table":
        print(markdown({"clips": result.clips, **screening}))
    elif options.format == "json":
        print(json.dumps({"clips": result.clips, **screening}, indent=1))
    else:
        print(markdown(screening), file=sys.stderr)
        print_rows(result.clips, options.format)
    if not result.clips:
        raise UserError("every clip was dropped; add listeners, or lower --min-listeners")
    return 0
