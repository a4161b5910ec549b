"""The table that says which recording, or whose readings, belong to each seat."""

from pathlib import Path
from typing import NamedTuple

from dinwatch.core.errors import UserError
from dinwatch.core.tables import read_table

_OTHER_NAMES = {"column": "seat", "recording": "file", "readings": "file", "filename": "file"}
_MOST_ROWS, _MOST_SEATS, _MOST_CONDITIONS = 150, 30, 6


class Seat(NamedTuple):
    condition: str
    row: str
    seat: str
    path: Path
    node: str  # whose readings, in a file that has several nodes'


def read_seats(path: Path) -> list[Seat]:
    seats: dict[tuple[str, str, str], Seat] = {}
    conditions: dict[str, str] = {}  # each as it was first spelt
    for line in read_table(path, ["row", "seat", "file"], _OTHER_NAMES):
        condition = line.cells.get("condition", "")
        place = (
            conditions.setdefault(condition.casefold(), condition),
            _label(line.text("row")),
            _label(line.text("seat")),
        )
        if place in seats:
            raise UserError(
                f"{line.place}: that row and seat come twice; tell them apart in a column named condition"
            )
        seats[place] = Seat(
            *place, path.parent / line.text("file").replace("\\", "/"), line.cells.get("node", "")
        )
    if not seats:
        raise UserError(f"{path} lists no seats")
    limits = {"conditions": _MOST_CONDITIONS, "rows": _MOST_ROWS, "seats across": _MOST_SEATS}
    for (name, most), labels in zip(limits.items(), zip(*seats, strict=True), strict=True):
        if len(set(labels)) > most:
            raise UserError(f"{path} has {len(set(labels))} {name}; a map takes up to {most}")
    return list(seats.values())


def in_order(labels: set[str]) -> list[str]:
    """Numbers by their value, and then letters."""
    return sorted(
        labels, key=lambda label: (0, int(label), "") if label.isdecimal() else (1, len(label), label)
    )


def _label(text: str) -> str:
    """01 is 1, and a is A. Spreadsheets may also write 1 as 1.0."""
    whole = text[:20].removesuffix(".0").removesuffix(",0")
    return str(int(whole)) if whole.isdecimal() else text[:20].upper()
