"""YAML read strictly into msgspec structs, with errors that name the line and the key."""

import difflib
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
import yaml

from dinwatch.core.errors import UserError

Settings = TypeVar("Settings", bound=msgspec.Struct)

_LARGEST_BYTES = 200_000
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def load(path: Path, settings_type: type[Settings]) -> Settings:
    """Relative paths in the file are taken from the file's own folder."""
    try:
        with path.open("rb") as file:
            text = file.read(_LARGEST_BYTES + 1)
        if len(text) > _LARGEST_BYTES:
            raise UserError(f"{path}: a configuration file is limited to {_LARGEST_BYTES // 1000} kB")
        if (root := yaml.compose(text, yaml.SafeLoader)) is None:
            raise UserError(f"{path} is empty; start from the project's config.yaml")
        return _Reader(path).struct(root, settings_type, "")
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which might hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = " ".join(filter(None, [error.context, error.problem]))
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        hint += "; replace its no-break spaces" if "\xa0".encode() in text else ""
        raise UserError(f"{path}, line {line}: not valid YAML: {problem}{hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text, or holds control characters; save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply") from None


def _alternatives(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows, None aside."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in _alternatives(member)]
    return [] if annotation is NoneType else [annotation]


def _expectation(annotation: Any) -> str | None:
    members = get_args(annotation)
    described = (m.description if isinstance(m, msgspec.Meta) else _expectation(m) for m in members)
    return next(filter(None, described), None)


def _all_keys(settings_type: type[msgspec.Struct]) -> list[str]:
    keys = []
    for field in msgspec.structs.fields(settings_type):
        keys.append(field.name)
        if section := _section(field.type):
            keys += [f"{field.name}.{key}" for key in _all_keys(section)]
    return keys


def _section(annotation: Any) -> type[msgspec.Struct] | None:
    return next((t for t in _alternatives(annotation) if hasattr(t, "__struct_fields__")), None)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._keys: list[str] = []

    def _error(self, node: yaml.Node, key: str, problem: str) -> UserError:
        return UserError(f"{self._path}, line {node.start_mark.line + 1}: {key or 'the file'}: {problem}")

    def struct(self, node: yaml.Node, settings_type: type[Settings], section: str) -> Settings:
        self._keys = self._keys or _all_keys(settings_type)
        fields = {field.name: field for field in msgspec.structs.fields(settings_type)}
        prefix = f"{section}." if section else ""
        values = {}
        for name, (key_node, value_node) in self._entries(node, section, list(fields)).items():
            if name not in fields:
                raise self._error(
                    key_node, prefix + name, f"unknown key; {self._suggestion(name, list(fields))}"
                )
            if value_node.tag != _NULL or _section(fields[name].type):
                values[name] = self._value(value_node, fields[name].type, prefix + name)
        if missing := [name for name, field in fields.items() if field.required and name not in values]:
            raise self._error(node, prefix + missing[0], "this key is required; add it with a value")
        try:
            return settings_type(**values)
        except ValueError as error:
            raise self._error(node, section, str(error)) from None

    def _entries(
        self, node: yaml.Node, section: str, known: list[str]
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if node.tag == _NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self._error(
                node, section, f"expected `key: value` lines, with keys such as {', '.join(known[:3])}"
            )
        entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == _MERGE:
                raise self._error(key, section, "expected a plain key; write merged keys out")
            if first := entries.get(key.value):
                problem = f"duplicate key, first on line {first[0].start_mark.line + 1}; keep one of them"
                raise self._error(key, f"{section}.{key.value}".lstrip("."), problem)
            entries[key.value] = key, value
        return entries

    def _suggestion(self, name: str, known: list[str]) -> str:
        if homes := [key for key in self._keys if key.rpartition(".")[2] == name]:
            return f"it belongs at {' or '.join(homes)}; check the indentation"
        if close := difflib.get_close_matches(name.lower(), known, n=1):
            return f"did you mean {close[0]}?"
        return f"the keys here are {', '.join(known)}"

    def _value(self, node: yaml.Node, annotation: Any, key: str) -> Any:
        if section := _section(annotation):
            return self.struct(node, section, key)
        types = _alternatives(annotation)
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise self._error(node, key, "expected a value, not nested keys or lists")
        try:
            if Path in types or list[Path] in types:
                paths = [self._path.absolute().parent / Path(item.value).expanduser() for item in items]
                return paths if list[Path] in types else _only(paths)
            # YAML would turn the names 007, 1.10 and no into other things, so only a truth value
            # is its to read.
            texts = [
                _truth(item.value) if bool in types else item.value.replace("\xa0", " ") for item in items
            ]
            value = texts if isinstance(node, yaml.SequenceNode) else texts[0]
            return msgspec.convert(value, annotation, strict=False)
        except (ValueError, RuntimeError) as error:
            expected = _expectation(annotation)
            problem = f"expected {expected}" if expected else re.sub(r", got `\w+`", "", str(error))
            found = f", found {node.value[:40]!r}" if isinstance(node, yaml.ScalarNode) else ""
            raise self._error(node, key, problem + found) from None


def _truth(text: str) -> bool | str:
    return yaml.SafeLoader.bool_values.get(text.lower(), text)


def _only(paths: list[Path]) -> Path:
    if len(paths) != 1:
        raise ValueError("expected one path")
    return paths[0]
