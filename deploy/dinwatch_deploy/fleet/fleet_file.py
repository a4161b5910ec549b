"""The fleet file: defaults, then groups, then each node's own keys; later wins."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dinwatch.core import yaml_file
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.yaml_file import Entries, entries, error_at, suggestion
from dinwatch_deploy.fleet.node_list import listed_nodes, scalar

_LARGEST_BYTES = 5_000_000
_NODE_LIMIT = 20_000
_TOP_KEYS = ["defaults", "groups", "nodes", "node_list", "broker"]
_SECTION_DEPTH = 3  # as in node.site.id
_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Member:
    config: Config  # with its paths as they were typed
    groups: list[str]
    ssh: str

    @property
    def id(self) -> str:
        return self.config.node.id


@dataclass(frozen=True)
class Fleet:
    folder: Path
    members: list[Member]
    broker: str | None  # where the operator connects, if not where the first node does

    def chosen(self, names: list[str]) -> list[Member]:
        """The nodes with these ids or in these groups; all of them for none."""
        known = {name for member in self.members for name in (member.id, *member.groups)}
        if unknown := set(names) - known:
            raise UserError(
                f"there is no node or group {min(unknown)!r}; {suggestion(min(unknown), sorted(known))}"
            )
        return [m for m in self.members if not names or not {m.id, *m.groups}.isdisjoint(names)]


def load_fleet(path: Path) -> Fleet:
    root = yaml_file.compose(yaml_file.read_text(path, _LARGEST_BYTES), str(path))
    top = entries(root, "")
    for name, (key, _) in top.items():
        if name not in _TOP_KEYS:
            raise error_at(key, name, f"unknown key; {suggestion(name, _TOP_KEYS)}")
    defaults, groups, nodes = (entries(top[name][1], name) if name in top else {} for name in _TOP_KEYS[:3])
    layers = {name: [(key, entries(value, f"nodes.{name}"))] for name, (key, value) in nodes.items()}
    if "node_list" in top:
        for name, (key, value) in listed_nodes(path.parent / _text(top, "node_list")).items():
            layers.setdefault(name, []).insert(0, (key, entries(value, name)))
    if not 0 < len(layers) <= _NODE_LIMIT:
        raise UserError(
            f"{path} has {len(layers)} nodes; list from 1 to {_NODE_LIMIT} under `nodes` or in `node_list`"
        )

    members, problems, ids = [], dict[str, list[str]](), dict[str, str]()
    for name, own in layers.items():
        try:
            if ids.setdefault(name.casefold(), name) != name:
                raise error_at(
                    own[-1][0], name, f"it differs from {ids[name.casefold()]} only in letter case"
                )
            members.append(_member(own[-1][0], defaults, groups, [keys for _, keys in own]))
        except UserError as error:
            problems.setdefault(str(error), []).append(name)
    if problems:
        lines = [
            f"node {names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {text}"
            for text, names in problems.items()
        ]
        raise UserError("\n".join(lines[:_ERRORS_SHOWN] + ["and more"] * (len(lines) > _ERRORS_SHOWN)))
    return Fleet(path.parent, members, _text(top, "broker") if "broker" in top else None)


def _text(keys: Entries, name: str) -> str:
    if not isinstance(node := keys[name][1], yaml.ScalarNode) or node.tag == yaml_file.NULL:
        raise error_at(node, name, "expected one value")
    return str(node.value)


def _member(key: yaml.Node, defaults: Entries, groups: Entries, own: list[Entries]) -> Member:
    listed = next((keys["groups"][1] for keys in reversed(own) if "groups" in keys), None)
    named = (
        []
        if listed is None or listed.tag == yaml_file.NULL
        else listed.value
        if isinstance(listed, yaml.SequenceNode)
        else [listed]
    )
    for group in named:
        if not isinstance(group, yaml.ScalarNode) or group.value not in groups:
            name = group.value if isinstance(group, yaml.ScalarNode) else ""
            raise error_at(group, "groups", f"there is no group {name!r}; {suggestion(name, list(groups))}")
    merged = defaults
    for keys in (entries(groups[group.value][1], f"groups.{group.value}") for group in named):
        merged = _merged(merged, keys, "", _SECTION_DEPTH)
    for keys in own:
        merged = _merged(
            merged, {name: pair for name, pair in keys.items() if name != "groups"}, "", _SECTION_DEPTH
        )
    stated = entries(merged["node"][1], "node").get("id") if "node" in merged else None
    if stated and stated[1].value != key.value:
        raise error_at(stated[0], "node.id", "a node's id is its key under `nodes`; remove this")
    identity = _mapping({"id": (scalar("id", key.start_mark), scalar(key.value, key.start_mark))}, key)
    merged = _merged(merged, {"node": (scalar("node", key.start_mark), identity)}, "", _SECTION_DEPTH)
    config = yaml_file.build(
        _mapping({name: pair for name, pair in merged.items() if name != "ssh"}, key), Config, Path()
    )
    ssh = _text(merged, "ssh").replace("{id}", key.value) if "ssh" in merged else key.value
    if not re.fullmatch(r"(\w[\w.-]*@)?\w[\w.:-]*", ssh):
        raise error_at(
            merged.get("ssh", (key,))[0], "ssh", "expected a host or user@host, which may hold {id}"
        )
    return Member(config, [group.value for group in named], ssh)


def _merged(earlier: Entries, later: Entries, section: str, depth: int) -> Entries:
    merged = earlier | later
    for name in earlier.keys() & later.keys():
        (_, before), (key, after) = earlier[name], later[name]
        if depth > 1 and isinstance(before, yaml.MappingNode) and isinstance(after, yaml.MappingNode):
            path = f"{section}.{name}".lstrip(".")
            merged[name] = (
                key,
                _mapping(_merged(entries(before, path), entries(after, path), path, depth - 1), after),
            )
    return merged


def _mapping(keys: Entries, at: yaml.Node) -> yaml.MappingNode:
    pairs: list[Any] = list(keys.values())
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs, at.start_mark)
