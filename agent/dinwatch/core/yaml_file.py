"""YAML read strictly into msgspec structs, with errors that name the line and the key."""

import difflib
import re
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
import yaml

from dinwatch.core.errors import UserError

Settings = TypeVar("Settings", bound=msgspec.Struct)
Entries = dict[str, tuple[yaml.Node, yaml.Node]]  # each key's own node, and its value's

NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


def read_text(path: Path, largest_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(largest_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}") from error
    if len(text) > largest_bytes:
        raise UserError(f"{path}: this file is limited to {largest_bytes // 1000} kB")
    return text


def compose(text: bytes, name: str) -> yaml.Node:
    """The document as nodes, which remember their lines. `name` stands for it in errors."""
    try:
        loader = yaml.SafeLoader(text)
        loader.name = name
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which might hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = " ".join(filter(None, [error.context, error.problem]))
        problem += "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        problem += "; replace its no-break spaces" if "\xa0".encode() in text else ""
        raise UserError(f"{name}, line {line}: not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not UTF-8 text, or holds control characters; save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{name} is nested too deeply") from None
    if root is None:
        raise UserError(f"{name} is empty; see docs/configuration.md")
    return root


def error_at(node: yaml.Node, key: str, problem: str) -> UserError:
    return UserError(
        f"{node.start_mark.name}, line {node.start_mark.line + 1}: {key or 'the file'}: {problem}"
    )


def entries(node: yaml.Node, section: str, *, merges: bool = True) -> Entries:
    """A mapping's keys. What `<<` brings in gives way to the keys beside it."""
    if node.tag == NULL:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise error_at(node, section, "expected `key: value` lines")
    merged: Entries = {}
    own: Entries = {}
    for key, value in node.value:
        if key.tag == _MERGE and merges:
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged = entries(source, section, merges=False) | merged
        elif not isinstance(key, yaml.ScalarNode) or key.tag == _MERGE:
            raise error_at(key, section, "expected a plain key; a merge cannot hold another")
        elif first := own.get(key.value):
            problem = f"duplicate key, first on line {first[0].start_mark.line + 1}; keep one of them"
            raise error_at(key, f"{section}.{key.value}".lstrip("."), problem)
        else:
            own[key.value] = key, value
    return merged | own


def suggestion(name: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"did you mean {close[0]}?"
    return f"expected one of {', '.join(known[:20])}" if known else "none is defined"


def all_keys(settings_type: type[msgspec.Struct]) -> list[str]:
    keys = []
    for field in _fields(settings_type).values():
        keys.append(field.name)
        if section := _section(field.type):
            keys += [f"{field.name}.{key}" for key in all_keys(section)]
    return keys


def build(node: yaml.Node, settings_type: type[Settings], folder: Path) -> Settings:
    """Relative paths are taken from `folder`."""
    return _Builder(settings_type, folder).struct(node, settings_type, "")


@cache
def _fields(settings_type: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(settings_type)}


def _alternatives(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows, None aside."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in _alternatives(member)]
    return [] if annotation is NoneType else [annotation]


def _expectation(annotation: Any) -> str | None:
    described = (
        m.description if isinstance(m, msgspec.Meta) else _expectation(m) for m in get_args(annotation)
    )
    return next(filter(None, described), None)


def _section(annotation: Any) -> type[msgspec.Struct] | None:
    return next((t for t in _alternatives(annotation) if hasattr(t, "__struct_fields__")), None)


class _Builder:
    def __init__(self, root_type: type[msgspec.Struct], folder: Path) -> None:
        self._root_type, self._folder = root_type, folder

    def struct(self, node: yaml.Node, settings_type: type[Settings], section: str) -> Settings:
        fields, prefix, values = _fields(settings_type), f"{section}." if section else "", {}
        for name, (key_node, value_node) in entries(node, section).items():
            if name not in fields:
                homes = [key for key in all_keys(self._root_type) if key.rpartition(".")[2] == name]
                cure = f"it belongs at {' or '.join(homes)}" if homes else suggestion(name, list(fields))
                raise error_at(key_node, prefix + name, f"unknown key; {cure}")
            if value_node.tag != NULL or (fields[name].required and _section(fields[name].type)):
                values[name] = self._value(value_node, fields[name].type, prefix + name)
        if missing := [name for name, field in fields.items() if field.required and name not in values]:
            raise error_at(node, prefix + missing[0], "this key is required; add it with a value")
        try:
            return settings_type(**values)
        except ValueError as error:
            # A check that begins with a key's name is about that key.
            blamed = entries(node, section).get(str(error).split()[0], (node,))[0]
            raise error_at(blamed, section, str(error)) from None

    def _value(self, node: yaml.Node, annotation: Any, key: str) -> Any:
        if section := _section(annotation):
            return self.struct(node, section, key)
        types = _alternatives(annotation)
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise error_at(node, key, "expected a value, not nested keys or lists")
        # YAML would turn the names 007, 1.10 and no into other things, so the type decides what
        # the text means.
        texts = [item.value.replace("\xa0", " ") for item in items]
        try:
            if list[Path] in types or (Path in types and len(texts) == 1):
                paths = [self._folder / Path(text).expanduser() for text in texts]
                return paths if list[Path] in types else paths[0]
            values = (
                [yaml.SafeLoader.bool_values.get(text.lower(), text) for text in texts]
                if bool in types
                else texts
            )
            is_list = isinstance(node, yaml.SequenceNode) or all(get_origin(t) is list for t in types)
            return msgspec.convert(values if is_list else values[0], annotation, strict=False)
        except (ValueError, RuntimeError) as error:
            expected = _expectation(annotation)
            problem = f"expected {expected}" if expected else re.sub(r", got `\w+`", "", str(error))
            found = f", found {node.value[:40]!r}" if isinstance(node, yaml.ScalarNode) else ""
            raise error_at(node, key, problem + found) from None
