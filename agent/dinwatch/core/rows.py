"""Rows of results, printed as they come."""

import csv
import sys
from collections.abc import Iterable
from typing import Any

import msgspec

Row = dict[str, Any]
FORMATS = ("table", "jsonl", "csv")

_NOT_IN_TABLE = {"laeq_1s_db", "third_octave_db", "model", "schema", "node", "site", "store_id"}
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


def print_rows(rows: Iterable[Row], output_format: str) -> None:
    writer, columns, file = csv.writer(sys.stdout, lineterminator="\n"), None, None
    for row in rows:
        if output_format == "jsonl":
            print(msgspec.json.encode(row).decode())
        elif output_format == "csv":
            if columns is None:
                writer.writerow(columns := list(row))
            writer.writerow(_csv_cell(row.get(name)) for name in columns)
        else:
            shown = {
                name: value for name, value in row.items() if name not in {"file", "flags", *_NOT_IN_TABLE}
            }
            if columns is None or file != row.get("file"):
                if file := row.get("file"):
                    print(("\n" if columns else "") + (file if file.isprintable() else ascii(file)))
                columns = list(shown)
                print(*(_padded(_SHORT_TITLES.get(n, n), n, shown[n]) for n in shown), " flags")
            print(*(_padded(_table_cell(n, v), n, v) for n, v in shown.items()), "", ",".join(row["flags"]))
        sys.stdout.flush()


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
