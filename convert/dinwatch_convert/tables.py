"""CSV tables as spreadsheets and people save them."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from dinwatch.core.errors import UserError

_LARGEST_BYTES = 100_000_000
_TITLE_ROWS = 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save


@dataclass(frozen=True)
class Row:
    """Cells by lower-case column name."""

    place: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise UserError(f"{self.place}: {column} is empty; fill it in or remove the row")
        return self.cells[column]

    def number(self, column: str, low: float, high: float) -> float:
        try:
            value = float(self.text(column).replace(",", "."))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise UserError(
                f"{self.place}: {column} is {self.cells[column]!r}; expected a number from {low} to {high}"
            )
        return value


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all of `columns`, whichever separator that takes."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path}: tables are limited to {_LARGEST_BYTES // 10**6} MB")
        decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best()
        text = str(decoded or "").replace("\xa0", " ")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            for cells in islice(reader, _TITLE_ROWS):
                header = [cell.strip().lower().replace(" ", "_") for cell in cells]
                if set(columns) <= set(header):
                    if twice := [name for name in columns if header.count(name) > 1]:
                        raise UserError(f"{path}: there are two columns named {twice[0]}; remove one")
                    return [
                        _row(f"{path}, line {reader.line_num}", header, cells)
                        for cells in reader
                        if any(cell.strip() for cell in cells)
                    ]
    except (OSError, csv.Error) as error:
        raise UserError(f"{path}: cannot read it as a table: {error}") from error
    raise UserError(f"{path}: found no header row with the columns {', '.join(columns)}")


def _row(place: str, header: list[str], cells: list[str]) -> Row:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise UserError(f"{place}: more cells than the header has; quote cells that hold the separator")
    return Row(place, {name: cell.strip() for name, cell in zip(header, cells, strict=False)})
