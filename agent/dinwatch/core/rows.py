"""Rows of results, printed as they come."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from dinwatch.core.markdown import Table, markdown

Row = dict[str, Any]
FORMATS = ("table", "jsonl", "csv")

_NOT_IN_TABLE = {
    "file",
    "flags",
    "laeq_1s_db",
    "third_octave_db",
    "model",
    "schema",
    "node",
    "site",
    "sound_field",
    "store_id",
}
_SHORT_TITLES = {
    "psychoacoustic_annoyance": "PA",
    "psychoacoustic_annoyance_di": "PA_Di",
    "psychoacoustic_annoyance_more": "PA_More",
    "loudness_sone": "sone",
    "sharpness_acum": "acum",
    "roughness_asper": "asper",
    "fluctuation_vacil": "vacil",
    "tonality_tu": "t.u.",
}


def csv_lines(rows: Iterable[Row]) -> Iterator[str]:
    """The header is the first row's."""
    buffer, columns = io.StringIO(), None
    writer = csv.writer(buffer, lineterminator="\n")
    for row in rows:
        if columns is None:
            writer.writerow(columns := list(row))
        writer.writerow(_csv_cell(row.get(name)) for name in columns)
        yield buffer.getvalue()
        buffer.truncate(buffer.seek(0))


def json_lines(rows: Iterable[Row]) -> Iterator[str]:
    return (msgspec.json.encode(row).decode() + "\n" for row in rows)


def print_rows(rows: Iterable[Row], output_format: str) -> None:
    for line in {"csv": csv_lines, "jsonl": json_lines, "table": _table_lines}[output_format](rows):
        print(line, end="", flush=True)


def print_table(title: str, table: Table, output_format: str) -> None:
    """For rows that are not readings."""
    if output_format == "table":
        print(markdown({title: table}))
    else:
        print_rows(table, output_format)


def print_tables(tables: dict[str, Table], output_format: str) -> None:
    print(
        msgspec.json.format(msgspec.json.encode(tables)).decode()
        if output_format == "json"
        else markdown(tables)
    )


def _table_lines(rows: Iterable[Row]) -> Iterator[str]:
    """For readings: a heading for each file, short titles, and the flags last."""
    file, is_first = None, True
    for row in rows:
        shown = {name: value for name, value in row.items() if name not in _NOT_IN_TABLE}
        if is_first or file != row.get("file"):
            if file := row.get("file"):
                yield ("" if is_first else "\n") + (file if file.isprintable() else ascii(file)) + "\n"
            yield " ".join(_padded(_SHORT_TITLES.get(n, n), n, v) for n, v in shown.items()) + "  flags\n"
        is_first = False
        cells = (_padded(_table_cell(name, value), name, value) for name, value in shown.items())
        yield f"{' '.join(cells)}  {','.join(row['flags'])}\n"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join("null" if item is None else str(item) for item in value)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _table_cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if name.endswith(("_db", "_s")) else f"{value:.2f}"
    return "-" if value is None else str(value)


def _padded(text: str, name: str, value: Any) -> str:
    return text.rjust(max(7, len(_SHORT_TITLES.get(name, name)), 28 if isinstance(value, str) else 0))
