"""Reads a dictionary, rejects what the format forbids, and replaces its references."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from gateway.checks.dictionary.model import (
    Condition,
    Dictionary,
    DictionaryError,
    Field,
    ForeignKey,
    Match,
    Range,
    Restriction,
    Schema,
    SchemaRestrictions,
    ValueType,
    as_list,
)
from gateway.checks.dictionary.patterns import compile_pattern
from gateway.checks.dictionary.values import CONVERTERS
from gateway.checks.repeats import unique_keys
from gateway.core.documents import read_text
from gateway.core.errors import BadInputError
from gateway.core.names import nearest
from gateway.core.text import WHITE_SPACE

DictionarySource = Dictionary | Mapping[str, Any] | str | os.PathLike[str]
MAX_LIST_ENTRIES = 1_000_000
MAX_NESTED_CONDITIONS = 100
_TAG = re.compile(r"#(/[\w-]+)+", re.ASCII)
_PARTS = (Dictionary, Schema, SchemaRestrictions, ForeignKey, Field, Restriction, Condition, Match, Range)
_KEYS = [key for part in _PARTS for key in part.__struct_encode_fields__]
_SERVED_TYPES = {"codeList": ("string", "integer", "number"), "range": ("integer", "number"), "regex": ("string",)}


def load_dictionary(source: DictionarySource) -> Dictionary:
    """Takes the path of a JSON file, or the parsed document. Raises `DictionaryError`."""
    if isinstance(source, Dictionary):
        return source
    is_path = isinstance(source, str | os.PathLike)
    with _inside(str(source) if is_path else "The dictionary"):
        try:
            document = _read(source) if isinstance(source, str | os.PathLike) else source
            dictionary = _convert(document)
            _check(dictionary)
        except json.JSONDecodeError as error:
            raise DictionaryError(f"line {error.lineno}, column {error.colno}: not JSON. {error.msg}.") from None
        except RecursionError:
            raise DictionaryError("it is nested too deeply.") from None
    return dictionary


def load_schema(source: Schema | Mapping[str, Any]) -> Schema:
    """A schema by itself, whose foreign keys therefore do not apply."""
    if isinstance(source, Schema):
        return source
    if not isinstance(source, Mapping):
        raise DictionaryError(f"Expected dictionary.schema(name) or a schema's JSON, not a {type(source).__name__}.")
    schema = dict(source)
    if isinstance(keys := schema.get("restrictions"), Mapping):
        schema["restrictions"] = {name: key for name, key in keys.items() if name != "foreignKey"}
    return load_dictionary({"name": "schema", "version": "1.0", "schemas": [schema]}).schemas[0]


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except DictionaryError as error:
        raise DictionaryError(f"{place}: {error}") from None


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise DictionaryError(f"{problem}.")


def _read(path: str | os.PathLike[str]) -> Any:
    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except BadInputError as error:
        raise DictionaryError(str(error)) from None


def _convert(document: Any) -> Dictionary:
    try:
        # By way of JSON, so that only what JSON can hold gets in, and the caller's objects are never changed.
        return msgspec.json.decode(json.dumps(document, allow_nan=False, default=dict), type=Dictionary)
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        places, part = "", document
        for key, position in re.findall(r"\.(schemas|fields)\[(\d+)\]", str(error))[:2]:
            part = part[key][int(position)]
            if isinstance(part, Mapping) and "name" in part:
                places += f"{key[:-1]} {part['name']}: "
        unknown = re.search(r"unknown field `(.*?)`", str(error))
        raise DictionaryError(f"{places}{error}{_nearest(unknown[1], _KEYS) if unknown else '.'}") from None


def _nearest(name: str, names: Iterable[str]) -> str:
    return "." + nearest(name, (each for each in names if each != name))


def _check(dictionary: Dictionary) -> None:
    _require(re.fullmatch(r"[0-9]+\.[0-9]+", dictionary.version), 'version must be two numbers, such as "1.0"')
    _check_names(dictionary.schemas, "schema")
    references = _References(dictionary.references or {})
    _check_meta(dictionary.meta, _References(None))
    for schema in dictionary.schemas:
        with _inside(f"schema {schema.name}"):
            _check_names(schema.fields, "field")
            _check_meta(schema.meta, references)
            _check_keys(schema, dictionary)
            fields = {field.name: field for field in schema.fields}
            for field in schema.fields:
                with _inside(f"field {field.name}"):
                    _check_meta(field.meta, references)
                    _check_restrictions(field.restrictions, field, fields, references, depth=0)


def _check_names(parts: Sequence[Schema | Field], kind: str) -> None:
    for name, count in Counter(part.name for part in parts).items():
        _require("." not in name, f"the {kind} name {name} has a dot")
        _require(count == 1, f"there are {count} {kind}s named {name}")


def _check_meta(meta: dict[str, Any], references: _References) -> None:
    for key, value in meta.items():
        if isinstance(value, dict):
            _check_meta(value, references)
            continue
        kinds = set(map(type, value)) if isinstance(value, list) else set()
        _require(
            value is not None and (kinds <= {str} or kinds <= {int, float}),
            f"meta {key} must be an object, a string, a number, a boolean, or a list of strings or of numbers",
        )
        meta[key] = references.replace(value)


def _check_keys(schema: Schema, dictionary: Dictionary) -> None:
    fields = {field.name: field for field in schema.fields}
    for name in schema.restrictions.unique_key or ():
        _require(name in fields, f"uniqueKey names the unknown field {name}")
    for key in schema.restrictions.foreign_key or ():
        _require(key.schema != schema.name, "a foreignKey cannot name its own schema")
        _require(
            any(s.name == key.schema for s in dictionary.schemas), f"foreignKey names the unknown schema {key.schema}"
        )
        parent_fields = {field.name: field for field in dictionary.schema(key.schema).fields}
        for mapping in key.mappings:
            target = f"{key.schema}.{mapping.foreign}"
            _require(mapping.local in fields, f"foreignKey names the unknown field {mapping.local}")
            _require(mapping.foreign in parent_fields, f"foreignKey names the unknown field {target}")
            local, foreign = fields[mapping.local], parent_fields[mapping.foreign]
            _require(not foreign.is_array, f"foreignKey cannot point at the array {target}")
            _require(
                local.value_type == foreign.value_type,
                f"foreignKey joins the {local.value_type} {local.name} to the {foreign.value_type} {target}",
            )


def _check_restrictions(
    restrictions: Restriction | list[Restriction] | None,
    field: Field,
    fields: Mapping[str, Field],
    references: _References,
    depth: int,
) -> None:
    _require(depth <= MAX_NESTED_CONDITIONS, f"conditions are nested more than {MAX_NESTED_CONDITIONS} deep")
    for restriction in as_list(restrictions):
        keys = set(msgspec.to_builtins(restriction))
        if not keys & {"if", "then", "else"}:
            for key in keys & _SERVED_TYPES.keys():
                _require(field.value_type in _SERVED_TYPES[key], f"{key} does not apply to {field.value_type} fields")
            _check_plain(restriction, field, references)
            continue
        _require("if" in keys, "then and else need an if")
        _require(keys <= {"if", "then", "else"}, "an if cannot share its object with plain restrictions: use a list")
        _require(keys != {"if"}, "an if needs a then or an else")
        for condition in restriction.if_.conditions:
            _check_match(condition.match, references)
            _check_condition(condition, fields)
        for branch in (restriction.then, restriction.else_):
            _check_restrictions(branch, field, fields, references, depth + 1)


def _check_plain(restriction: Restriction, field: Field, references: _References) -> None:
    restriction.regex = _patterns(restriction.regex, references)
    if restriction.range:
        _check_range(restriction.range, whole=field.value_type == "integer")
    if restriction.code_list is None:
        return
    if isinstance(restriction.code_list, str):
        _require(_TAG.fullmatch(restriction.code_list), "codeList must be a list or a reference such as #/lists/sides")
    wrong = f"codeList holds %r, which is no {field.value_type}"
    for entry in as_list(restriction.code_list):
        _require(_is_tag(entry) or isinstance(entry, str) == (field.value_type == "string"), wrong % entry)
    entries = as_list(references.replace(restriction.code_list))
    if field.value_type != "string":
        # References hold only strings, so a numeric list is read as cells are.
        numbers = [CONVERTERS[field.value_type](str(entry).strip(WHITE_SPACE)) for entry in entries]
        if None in numbers:
            raise DictionaryError(f"{wrong % entries[numbers.index(None)]}.")
        entries = numbers
    restriction.code_list = entries


def _check_condition(condition: Condition, fields: Mapping[str, Field]) -> None:
    """One that can never hold would switch its rule off."""
    for name in condition.fields:
        if name not in fields:
            raise DictionaryError(f"a condition names the unknown field {name}{_nearest(name, fields)}")
        _require(
            condition.array_field_case == "any" or not fields[name].is_array,
            f"arrayFieldCase is not supported, and {name} is an array: a match on any of its items holds",
        )
    types = {fields[name].value_type for name in condition.fields}
    for rule in filter(None, (as_list(condition.match.value), condition.match.code_list)):
        _require(
            not types or not all(_is_mistyped(value, value_type) for value in rule for value_type in types),
            f"a condition compares {' and '.join(sorted(types))} fields with {rule[0]!r}: mind the quotes",
        )


def _is_mistyped(value: object, value_type: ValueType) -> bool:
    """Whether it is a field's value but for its quotes. Other text can match a cell of the wrong type."""
    if value_type == "string":
        return not isinstance(value, str)
    return isinstance(value, str) and CONVERTERS[value_type](value.strip()) is not None


def _check_match(match: Match, references: _References) -> None:
    match.value = references.replace(match.value)
    match.code_list = references.replace(match.code_list)
    match.regex = _patterns(match.regex, references)
    for bounds in (match.range, match.count):
        if isinstance(bounds, Range):
            _check_range(bounds, whole=False)


def _patterns(regex: str | list[str] | None, references: _References) -> list[str] | None:
    if regex is None:
        return None
    patterns = as_list(references.replace(regex))
    for pattern in patterns:
        compile_pattern(pattern)
    return patterns


def _check_range(bounds: Range, whole: bool) -> None:
    sides = [comparison[0] for comparison, _ in bounds.bounds]
    _require(sides, "a range needs at least one bound")
    _require(len(set(sides)) == len(sides), "a range cannot have both an inclusive and an exclusive bound on one side")
    for _, bound in bounds.bounds:
        _require(math.isfinite(float(str(bound))), "a range's bound is too large")
        _require(not whole or bound == int(bound), f"the bound {bound} of an integer's range is not whole")


def _is_tag(value: object) -> bool:
    return isinstance(value, str) and bool(_TAG.fullmatch(value))


class _References:
    """Replaces tags with their leaves. Given no tree, it replaces nothing."""

    def __init__(self, tree: dict[str, Any] | None) -> None:
        self._enabled = tree is not None
        self._leaves = dict(self._walk("#", tree or {}))
        self._resolved: dict[str, Any] = {}
        self._open: list[str] = []

    def replace(self, value: Any) -> Any:
        if not isinstance(value, list):
            return self._resolve(value) if self._enabled and _is_tag(value) else value
        flat: list[Any] = []
        for item in value:
            flat += as_list(self.replace(item))
            _require(len(flat) <= MAX_LIST_ENTRIES, f"a list has more than {MAX_LIST_ENTRIES:,} entries")
        return flat

    def _resolve(self, tag: str) -> Any:
        if tag not in self._resolved:
            _require(tag in self._leaves, f"the reference {tag} names no string or list in references")
            _require(tag not in self._open, f"references form a cycle: {' -> '.join([*self._open, tag])}")
            self._open.append(tag)
            self._resolved[tag] = self.replace(self._leaves[tag])
            self._open.pop()
        return self._resolved[tag]

    def _walk(self, path: str, node: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(node, dict):
            for key, child in node.items():
                yield from self._walk(f"{path}/{key}", child)
        else:
            strings = set(map(type, as_list(node))) == {str}
            _require(strings, f"the reference {path} must be a string or a non-empty list of strings")
            yield path, node
