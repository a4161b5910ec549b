"""Tables of results as Markdown, which also reads well in a terminal."""

from collections.abc import Mapping
from typing import Any

Table = list[dict[str, Any]]


def markdown(tables: Mapping[str, Table]) -> str:
    """Empty tables are left out."""
    return "\n\n".join(
        f"## {title.capitalize()}\n\n{_table(table)}" for title, table in tables.items() if table
    )


def _table(table: Table) -> str:
    names = list({name: None for row in table for name in row})
    lines = [list(map(_cell, names)), *([_cell(row.get(name)) for name in names] for row in table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{round(value, 3):z.3g}" if abs(value) < 1000 else f"{value:.0f}"
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    text = "-" if value is None else str(value)
    return (text if text.isprintable() else repr(text)).replace("|", "\\|").replace("<", "&lt;")
