"""Tables as spreadsheets and people save them: CSV with any usual separator, or a workbook.

For the other two packages, whose extras bring the libraries. The node itself never imports this.
"""

import csv
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import python_calamine

from dinwatch.core.errors import UserError

_LARGEST_BYTES = 100_000_000
_TITLE_ROWS = 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}

_Lines = Iterator[tuple[tuple[str, int], list[str]]]  # each one's source and number, and its cells


class MissingColumns(UserError):
    pass


@dataclass(frozen=True)
class Row:
    """Cells by lower-case column name."""

    source: str
    line: int
    cells: dict[str, str]

    @property
    def place(self) -> str:
        return f"{self.source}, line {self.line}"

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise UserError(f"{self.place}: {column} is empty; fill it in or remove the row")
        return self.cells[column]

    def number(self, column: str, low: float, high: float) -> float:
        try:
            value = float(self.text(column).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            found = self.cells[column][:40]
            raise UserError(
                f"{self.place}: {column} is {found!r}; expected a number from {low:g} to {high:g}"
            )
        return value


def read_table(path: Path, columns: Sequence[str], other_names: Mapping[str, str] | None = None) -> list[Row]:
    """The rows below the first line that names all of `columns`, if need be by their `other_names`."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path}: tables are limited to {_LARGEST_BYTES // 10**6} MB")
        is_workbook = path.suffix.lower() in _WORKBOOKS
        tables = []
        for lines in _sheets(path) if is_workbook else _separated(path):
            if header := next(
                filter(None, (_header(c, columns, other_names or {}) for _, c in islice(lines, _TITLE_ROWS))),
                None,
            ):
                if twice := [name for name in columns if header.count(name) > 1]:
                    raise UserError(f"{path}: there are two columns for {twice[0]}; remove or rename one")
                tables.append(
                    [_row(place, header, cells) for place, cells in lines if any(map(str.strip, cells))]
                )
                if not is_workbook:
                    break
    except (OSError, csv.Error, python_calamine.CalamineError) as error:
        raise UserError(f"{path}: cannot read it as a table: {error}") from error
    if not tables:
        raise MissingColumns(f"{path}: found no header row with the columns {', '.join(columns)}")
    if len(tables) > 1:
        raise UserError(
            f"{path}: {len(tables)} sheets have the columns {', '.join(columns)}; put the rows on one"
        )
    return tables[0]


def _separated(path: Path) -> Iterator[_Lines]:
    """The file read with each separator in turn."""
    decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best()
    text = str(decoded or "").replace("\xa0", " ")
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        yield (((str(path), reader.line_num), cells) for cells in reader)


def _sheets(path: Path) -> Iterator[_Lines]:
    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).replace("\xa0", " ")

    with python_calamine.CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield iter(
                [((f"{path}, sheet {name}", n), list(map(text, row))) for n, row in enumerate(rows, 1)]
            )


def _header(cells: list[str], columns: Sequence[str], other_names: Mapping[str, str]) -> list[str] | None:
    names = [cell.strip().lower().replace(" ", "_") for cell in cells]
    header = [name if other_names.get(name, name) in names else other_names[name] for name in names]
    return header if set(columns) <= set(header) else None


def _row(place: tuple[str, int], header: list[str], cells: list[str]) -> Row:
    row = Row(*place, {name: cell.strip() for name, cell in zip(header, cells, strict=False)})
    if any(map(str.strip, cells[len(header) :])):
        raise UserError(f"{row.place}: more cells than the header has; quote cells that hold the separator")
    return row
