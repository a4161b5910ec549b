"""Report daily and period Lden, the share highly annoyed, the worst hours, and before against after.

SOURCE is a file with one JSON reading a line, the hub's SQLite file, or its postgresql:// URL. A date
owns the 24 hours from the start of its day period. CSV and JSON lines hold one --table, by default days.

example:
  dinwatch report readings.jsonl --timezone Europe/London --format jsonl
  dinwatch report hub.sqlite --timezone Europe/London --traffic road --format html > report.html
"""

import argparse
import logging
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.rows import FORMATS, print_rows
from dinwatch_deploy.hub import options as periods

if TYPE_CHECKING:
    from dinwatch_deploy.report.tables import Report

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE")
    parser.add_argument("--timezone", type=periods.zone, required=True, metavar="ZONE")
    parser.add_argument(
        "--node", action="append", default=[], metavar="ID", help="may be repeated (default: all)"
    )
    parser.add_argument("--first", type=_date, metavar="DATE", help="of the period, such as 2027-01-31")
    parser.add_argument("--last", type=_date, metavar="DATE")
    parser.add_argument(
        "--change", type=_date, metavar="DATE", help="compare the days from this one on with those before"
    )
    parser.add_argument(
        "--traffic", choices=("road", "rail", "air"), help="adds the long-term share highly annoyed"
    )
    parser.add_argument(
        "--exclude", type=Path, metavar="CSV", help="with the columns start, end, reason and, if wanted, node"
    )
    parser.add_argument(
        "--facade-db",
        type=arguments.number(0, 6),
        default=0,
        metavar="DB",
        help="to subtract; usually 3 at a facade",
    )
    parser.add_argument(
        "--trust-clocks", action="store_true", help="use a file's readings flagged clock_unsynced too"
    )
    periods.add_periods(parser)
    parser.add_argument("--format", choices=(*FORMATS, "html"), default="table")
    parser.add_argument("--table", choices=("days", "period", "worst-hours", "before-after", "exclusions"))


def _date(text: str) -> date:
    try:
        if 1970 < (day := date.fromisoformat(text)).year < 2200:
            return day
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a date such as 2027-01-31, got {text!r}")


def run(options: argparse.Namespace) -> int:
    from dinwatch.core.indicators.days import Calendar
    from dinwatch.core.markdown import markdown
    from dinwatch_deploy.report.exclusions import read_exclusions
    from dinwatch_deploy.report.sources import Source
    from dinwatch_deploy.report.tables import Report

    calendar = Calendar(options.timezone, periods.summaries(options))
    exclusions = read_exclusions(options.exclude, options.timezone) if options.exclude else []
    report = Report(
        calendar, options.traffic, exclusions, options.facade_db, options.change, options.first, options.last
    )
    start_s = calendar.edges_s(options.first)[0] if options.first else 0
    source = Source(
        options.source,
        options.node,
        start_s,
        calendar.edges_s(options.last)[-1] if options.last else 1e10,
        options.trust_clocks,
    )
    for place in source.places():
        report.add(*place)
    for what, count in source.skipped.items():
        log.warning("left out %d %s", count, what)
    reported = {row["node"] for row in report.tables["period"]}
    if (absent := {*options.node} - reported) or not reported:
        raise UserError(
            f"there are no dated readings{f' from {min(absent)}' if absent else ''} in that period"
        )
    if options.change and not report.tables["before-after"]:
        raise UserError(f"--change {options.change} does not divide the period; choose a date inside it")
    for node in sorted({exclusion.node for exclusion in exclusions if exclusion.node} - reported):
        log.warning("%s excludes a period of %r, which is not in this report", options.exclude, node)

    if options.format == "html":
        from dinwatch_deploy.report.page import page

        print(page(report, _notes(report)).encode("ascii", "xmlcharrefreplace").decode())
    elif options.format == "table":
        print(
            markdown({name: table for name, table in report.tables.items() if options.table in (None, name)})
        )
        print("", *(f"- {note}" for note in _notes(report)), sep="\n")
    else:
        print_rows(report.tables[options.table or "days"], options.format)
    return 2 if source.skipped["lines that are not readings"] else 0


def _notes(report: "Report") -> list[str]:
    from dinwatch_deploy.report.tables import CURVE_RANGE_DB

    settings = report.calendar.settings
    return [
        f"The day starts at {settings.day_starts}, the evening at {settings.evening_starts} and the night at "
        f"{settings.night_starts}, {report.calendar.zone.key} time. A date owns the night that follows it.",
        f"Invalid readings are left out. Under {settings.min_coverage:.0%} coverage, "
        "a period has no level and there is no Lden.",
        "The legal Lden covers a year and only the incident sound. These values cover the dates shown.",
        "Annoyance is predicted, from 0 to 10, and is the mean under the latest model in each row.",
        *[
            f"{report.facade_db:g} dB has been taken off the levels for the facade's reflection, "
            "but not off the annoyance."
        ]
        * bool(report.facade_db),
        *["Every quarter hour that an excluded period touches is left out."] * bool(report.exclusions),
        *[
            f"The share highly annoyed is a long-term figure for residents exposed to {report.source} "
            "traffic alone, from the "
            f"curves of Guski et al. 2017. It is given only for an Lden of {CURVE_RANGE_DB[0]} to "
            f"{CURVE_RANGE_DB[1]} dB."
        ]
        * bool(report.source),
    ]
