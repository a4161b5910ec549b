"""Options that the node's commands share."""

import argparse
import contextlib
from datetime import datetime
from pathlib import Path

_END_OF_TIME_S = 1e12


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        default=Path("/etc/dinwatch/config.yaml"),
        metavar="FILE",
        help="default: %(default)s",
    )


def add_period(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--since",
        type=_unix_s,
        default=0,
        required=required,
        metavar="TIME",
        help="such as 2027-01-31T08:00Z",
    )
    parser.add_argument("--until", type=_unix_s, default=_END_OF_TIME_S, metavar="TIME", help="not included")


def unix_s_of(text: str) -> float:
    with contextlib.suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.timestamp()
    raise ValueError(f"expected a time with its zone, such as 2027-01-31T08:00Z, got {text[:40]!r}")


def _unix_s(text: str) -> float:
    try:
        return unix_s_of(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
