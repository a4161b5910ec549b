"""The options that say how days are divided, which the hub and the report share."""

import argparse
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from dinwatch.core import arguments
from dinwatch.core.errors import UserError

if TYPE_CHECKING:
    from dinwatch.core.config import Summaries


def zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{text!r} is unknown; use a name such as Europe/London") from None


def add_periods(parser: argparse.ArgumentParser) -> None:
    for period, default in (("day", "07:00"), ("evening", "19:00"), ("night", "23:00")):
        parser.add_argument(f"--{period}-starts", metavar="HH:MM", help=f"default: {default}")
    parser.add_argument(
        "--min-coverage", type=arguments.number(0, 1), metavar="SHARE", help="of each period (default: 0.75)"
    )


def summaries(options: argparse.Namespace) -> "Summaries":
    import msgspec

    from dinwatch.core.config import Summaries

    given = {
        name: value
        for name in Summaries.__struct_fields__
        if (value := getattr(options, name, None)) is not None
    }
    try:
        return msgspec.convert(given, Summaries)
    except msgspec.ValidationError as error:
        raise UserError(
            "the day, evening and night must start in that order, on quarter hours such as 07:00"
        ) from error
