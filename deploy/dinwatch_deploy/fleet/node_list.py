"""Nodes from a spreadsheet, turned into the YAML that they stand for, with their lines."""

import re
from pathlib import Path
from typing import Any

import yaml

from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.tables import Row, read_table
from dinwatch.core.yaml_file import Entries, all_keys, suggestion

_LISTS = {"groups", "audio.channels", "calibration.response_file", "calibration.full_scale_db"}
_SHORT_NAMES = {
    **dict.fromkeys(("lat", "latitude"), "node.location.latitude"),
    **dict.fromkeys(("lon", "lng", "longitude"), "node.location.longitude"),
    "site": "node.site.id",
    "group": "groups",
    "host": "ssh",
}
_PASSED_OVER = {"id", "", "note", "notes", "comment", "comments"}


def scalar(text: str, mark: Any) -> yaml.ScalarNode:
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, mark)


def listed_nodes(path: Path) -> Entries:
    """A column is `id`, `groups`, `ssh`, or a key by its whole path or its end, such as `timezone`."""
    rows = read_table(path, ["id"], dict.fromkeys(("node", "node.id", "node_id"), "id"))
    keys = {column: _key(path, column) for row in rows for column in row.cells.keys() - _PASSED_OVER}
    if len(set(keys.values())) < len(keys):
        raise UserError(f"{path}: two columns stand for the same key; remove one")
    nodes: Entries = {}
    for row in rows:
        mark = yaml.Mark(row.source, 0, row.line - 1, 0, None, 0)
        if (name := row.text("id")) in nodes:
            raise UserError(
                f"{row.place}: the node {name} is listed twice, "
                f"first on line {nodes[name][0].start_mark.line + 1}"
            )
        nodes[name] = scalar(name, mark), _as_yaml(_nested(row, keys, mark), mark)
    return nodes


def _key(path: Path, column: str) -> str:
    every = all_keys(Config)
    known = [
        "groups",
        "ssh",
        *(key for key in every if not any(other.startswith(f"{key}.") for other in every)),
    ]
    matches = [key for key in known if f".{key}".endswith(f".{_SHORT_NAMES.get(column, column)}")]
    if len(matches) != 1:
        cure = f"write {' or '.join(matches)}" if matches else suggestion(column, [*known, *_SHORT_NAMES])
        raise UserError(f"{path}: the column {column!r} is {'ambiguous' if matches else 'not a key'}; {cure}")
    return matches[0]


def _nested(row: Row, keys: dict[str, str], mark: Any) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for column, text in row.cells.items():
        if text and column in keys:
            *sections, name = keys[column].split(".")
            place = nested
            for section in sections:
                place = place.setdefault(section, {})
            is_number = name.endswith(("_db", "_m", "_s", "itude"))
            if is_number:  # a comma between digits is then a decimal sign
                text = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text.replace("\N{MINUS SIGN}", "-"))
            parts = re.split(r"\s*[;,|]\s*|\s+", text.strip("[] ")) if keys[column] in _LISTS else [text]
            items = [scalar(part, mark) for part in parts]
            place[name] = (
                items[0] if len(items) == 1 else yaml.SequenceNode("tag:yaml.org,2002:seq", items, mark)
            )
    return nested


def _as_yaml(value: Any, mark: Any) -> yaml.Node:
    if isinstance(value, yaml.Node):
        return value
    return yaml.MappingNode(
        "tag:yaml.org,2002:map", [(scalar(k, mark), _as_yaml(v, mark)) for k, v in value.items()], mark
    )
