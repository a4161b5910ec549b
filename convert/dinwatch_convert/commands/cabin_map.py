"""Draw a heat map of a cabin, with its conditions side by side on one scale, and print each seat's value.

SEATS is a table with the columns row, seat and file, and if needed condition and node. Each file is a
recording, or readings with one JSON object a line; node chooses among the latter.

example:
  dinwatch cabin-map flight/seats.csv --full-scale-db 130 --out cabin.png
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.reading import PREDICTED_FIELDS
from dinwatch.core.rows import FORMATS, print_table

_PICTURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seats", type=Path, metavar="SEATS")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=", ".join(_PICTURES))
    parser.add_argument(
        "--quantity",
        choices=(*PREDICTED_FIELDS, "relative_annoyance", "laeq_db"),
        default="annoyance",
        metavar="FIELD",
        help="%(choices)s (default: %(default)s)",
    )
    arguments.add_full_scale(parser)
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="for recordings (default: the shipped model)"
    )
    arguments.add_sound_field(parser, default="diffuse")
    parser.add_argument("--format", choices=FORMATS, default="table")
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.cabin.heat_map import draw
    from dinwatch_convert.cabin.seat_values import SeatMeter
    from dinwatch_convert.cabin.seats import read_seats

    if options.out.suffix.lower() not in _PICTURES:
        raise UserError(f"--out must end in one of {', '.join(_PICTURES)}")
    seats = read_seats(options.seats)
    values = SeatMeter(options.quantity, options.full_scale_db, options.model, options.field).values(
        seats, options.jobs
    )
    draw(seats, values, options.quantity, options.out)
    table = [
        {"condition": seat.condition, "row": seat.row, "seat": seat.seat, options.quantity: value}
        for seat, value in zip(seats, values, strict=True)
    ]
    print_table("seats", table, options.format)
    return 2 if None in values else 0
