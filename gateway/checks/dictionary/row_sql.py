"""Writes a schema's rules as one DuckDB query over a table's rows."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from gateway.checks.dictionary.model import ValueType
from gateway.checks.dictionary.predicates import ALWAYS, NEVER
from gateway.checks.dictionary.rules import WRONG_TYPE, Check, Combination, FieldRules, SchemaRules, Test
from gateway.checks.dictionary.values import (
    CONVERTERS,
    CONVERTERS_SQL,
    NUMERIC,
    PLAIN_CONVERTERS_SQL,
    finite_sql,
    key_text_sql,
    key_type,
    key_writer,
    literal,
    respell_sql,
    trim_sql,
)

_BITS = 62
_MOST_ENTRIES_IN_SQL = 500
_QUERY_CHARACTERS = 30_000
_CELLS, _ITEMS, _VALUES, _SPELLED, _CONDITIONS = range(5)


@dataclass(frozen=True)
class Column:
    """Where a field's cells are."""

    name: str
    """As SQL writes it."""
    type: pa.DataType
    trimmed: str | None = None
    """A column that holds the same text, trimmed already."""
    plain_only: bool = False
    """Take a number in an unusual spelling for a type error, which the caller will then look into."""


@dataclass(frozen=True)
class Computed:
    """A column that Python must add to the table, from a field's values."""

    field: FieldRules
    function: Callable[[Any], Any]
    type: pa.DataType
    unportable: str | None = None


@dataclass(frozen=True)
class _Value:
    value: str
    """NULL if the cell is missing or invalid."""
    is_invalid: str = "FALSE"
    """For a WHEN only, as it can be NULL."""
    text: str = "''"
    """Of an invalid cell."""


class RowQuery:
    """Ask for the expressions that you need, then `select` them. Only what they use is computed."""

    def __init__(self, rules: SchemaRules, columns: Mapping[str, Column], local: bool) -> None:
        """With `local` rows, Python also does what would be slow in SQL, besides what RE2 cannot."""
        self.computed: dict[str, Computed] = {}
        self.verdicts: dict[FieldRules, str] = {}
        """Read their results with `decode_verdict`."""
        self.read: set[str] = set()
        """The fields whose cells it uses."""
        self._most_entries = _MOST_ENTRIES_IN_SQL if local else math.inf
        self._rules = rules
        self._columns = columns
        self._layers: list[dict[str, str]] = [{} for _ in range(_CONDITIONS + 1)]
        self._values: dict[int, _Value | None] = {}

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        for layer in filter(None, self._layers):
            source = f"(SELECT *, {', '.join(f'{sql} AS {name}' for sql, name in layer.items())} FROM {source})"
        return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in outputs.items())} FROM {source}"

    @classmethod
    def for_verdicts(cls, rules: SchemaRules, columns: Mapping[str, Column], local: bool) -> list[RowQuery]:
        """One query, or several for a schema so wide that one would be too long."""
        queries = [cls(rules, columns, local)]
        for field in rules.fields:
            if sum(map(len, chain(queries[-1].verdicts.values(), *queries[-1]._layers))) > _QUERY_CHARACTERS:
                queries.append(cls(rules, columns, local))
            if verdict := queries[-1]._verdict(field):
                queries[-1].verdicts[field] = verdict
        return queries

    def _verdict(self, field: FieldRules) -> str | None:
        """None if the field cannot fail."""
        column = self._columns.get(field.name)
        if not field.checks and (column is None or (_is_text(column.type) and _takes_any_text(field))):
            return None
        failures = [self._fails(check) for check in field.checks]
        if len(failures) <= _BITS:
            bits = [f"CASE WHEN {sql} THEN {1 << bit} ELSE 0 END" for bit, sql in enumerate(failures) if sql != "FALSE"]
            failed, wrong_type = " + ".join(bits) or "0", str(WRONG_TYPE)
        else:
            digits = ", ".join(f"CASE WHEN {sql} THEN '1' ELSE '0' END" for sql in reversed(failures))
            failed, wrong_type = f"concat({digits})", f"'{WRONG_TYPE}'"
        value = self._value(field)
        if value and value.is_invalid != "FALSE":
            return f"CASE WHEN {value.is_invalid} THEN {wrong_type} ELSE {failed} END"
        return None if failed == "0" else failed

    def passing(self, field: FieldRules) -> str:
        """The verdict of a field that passes."""
        return "0" if len(field.checks) <= _BITS else f"'{'0' * len(field.checks)}'"

    def key(self, field: FieldRules) -> str:
        """The value as keys compare it: text, or a list of text for an array."""
        value, value_type = self._value(field), field.field.value_type
        if value is None:
            return f"CAST(NULL AS VARCHAR{'[]' * field.field.is_array})"
        if len(field.spellings) > self._most_entries:
            return self._compute(Computed(field, key_writer(field.field), key_type(field.field)))
        key, invalid = self._respelled(field, value), f"nullif({value.text}, '')"
        if field.field.is_array:
            key = f"list_transform({key}, lambda item: {key_text_sql('item', value_type)})"
            invalid = f"CASE WHEN {value.text} <> '' THEN [{value.text}] END"
        else:
            key = key_text_sql(key, value_type)
        return key if value.is_invalid == "FALSE" else f"CASE WHEN {value.is_invalid} THEN {invalid} ELSE {key} END"

    def _let(self, layer: int, sql: str) -> str:
        """Names an expression, so that it is computed once."""
        named = self._layers[layer]
        return named.setdefault(sql, f"duckbq_{layer}_{len(named)}")

    def _compute(self, column: Computed) -> str:
        name = f"duckbq_computed_{len(self.computed)}"
        self.computed[name] = column
        return name

    def _fails(self, check: Check) -> str:
        guards = [(self._let(_CONDITIONS, self._holds(each.condition)), each.outcome) for each in check.guards]
        applies = [name if outcome else _not(name) for name, outcome in guards]
        return _and([*applies, _not(self._answer(check.test, with_invalid=False))])

    def _holds(self, node: Test | Combination) -> str:
        if isinstance(node, Test):
            return self._answer(node, with_invalid=True)
        parts = [self._holds(part) for part in node.parts]
        return _and(parts) if node.case == "all" else _or(parts) if node.case == "any" else _not(_or(parts))

    def _answer(self, test: Test, with_invalid: bool) -> str:
        """Never NULL `with_invalid`. Without, NULL may stand for TRUE, as the answer is only negated in a WHEN."""
        field, missing = self._rules.fields[test.position], str(test.missing).upper()
        if (value := self._value(field)) is None:
            return missing
        listed = test.present.entries + len(field.spellings) * test.present.sees_spelling
        if test.unportable or listed > self._most_entries:
            return self._compute(Computed(field, test.holds, pa.bool_(), test.unportable))
        if test.present is ALWAYS or test.present is NEVER:
            is_null = f"{value.value} IS NULL"
            answer = _or([_not(is_null), missing]) if test.present is ALWAYS else _and([is_null, missing])
        else:
            subject = self._respelled(field, value) if test.present.sees_spelling else value.value
            answer = test.present.sql(subject)
            if with_invalid or not test.missing:
                answer = f"coalesce({answer}, {missing})"
        if not with_invalid or value.is_invalid == "FALSE" or (test.invalid is NEVER and not test.missing):
            return answer
        return f"CASE WHEN {value.is_invalid} THEN {test.invalid.sql(value.text)} ELSE {answer} END"

    def _respelled(self, field: FieldRules, value: _Value) -> str:
        """The value as its code list spells it."""
        if not field.spellings:
            return value.value
        if field.field.is_array:
            return self._let(_SPELLED, _each(value.value, respell_sql("item", field.spellings)))
        return self._let(_SPELLED, respell_sql(value.value, field.spellings))

    def _value(self, field: FieldRules) -> _Value | None:
        """None if there is no such column."""
        if field.position not in self._values:
            self.read.add(field.name)
            column = self._columns.get(field.name)
            read = self._array if field.field.is_array else self._scalar
            self._values[field.position] = read(field, column) if column and column.type != pa.null() else None
        return self._values[field.position]

    def _scalar(self, field: FieldRules, column: Column) -> _Value:
        value_type = field.field.value_type
        if _is_text(column.type):
            text = self._trimmed(column)
            value = self._let(_VALUES, _converter(column, value_type)(text))
            if value_type == "string":
                return _Value(value)
            return _Value(value, f"({value} IS NULL AND {text} <> '')", column.name)
        value = self._let(_VALUES, _typed_sql(column.name, column.type, value_type))
        return _Value(value, f"({value} IS NULL AND {column.name} IS NOT NULL)", _text_sql(column))

    def _array(self, field: FieldRules, column: Column) -> _Value:
        value_type = field.field.value_type
        item_type = column.type.value_type if is_list(column.type) else None
        if _is_text(column.type):
            text, delimiter = self._trimmed(column), literal(field.field.delimiter, "string")
            cells = f"list_filter(string_split({text}, {delimiter}), lambda item: {text} <> '')"
        elif item_type and (value_type in _types_served(item_type) or pa.types.is_null(item_type)):
            cells = column.name
        else:
            empty = f"len({column.name}) = 0" if item_type else "FALSE"
            nothing = f"list_filter([{_typed_sql('', pa.null(), value_type)}], lambda item: FALSE)"
            value = self._let(_VALUES, f"CASE WHEN {empty} THEN {nothing} END")
            return _Value(value, f"({value} IS NULL AND {column.name} IS NOT NULL)", _text_sql(column))
        if item_type is None or _is_text(item_type):
            converted = _each(_each(cells, trim_sql("item")), _converter(column, value_type)("item"))
        else:
            converted = _each(cells, _typed_sql("item", item_type, value_type))
        items = self._let(_ITEMS, f"list_filter({converted}, lambda item: item IS NOT NULL)")
        value = self._let(_VALUES, f"CASE WHEN len({items}) = len({cells}) THEN {items} END")
        return _Value(value, f"({value} IS NULL AND {column.name} IS NOT NULL)", _text_sql(column))

    def _trimmed(self, column: Column) -> str:
        return column.trimmed or self._let(_CELLS, trim_sql(column.name))


def decode_verdict(verdict: int | str) -> int:
    """A field with more checks than an integer has bits gives them as binary digits."""
    return verdict if isinstance(verdict, int) else int(verdict, 2)


def is_checkable(arrow: pa.DataType) -> bool:
    """Whether any field could hold values of this type."""
    arrow = arrow.value_type if is_list(arrow) else arrow
    return bool(_types_served(arrow)) or pa.types.is_null(arrow)


def _converter(column: Column, value_type: ValueType) -> Callable[[str], str]:
    return (PLAIN_CONVERTERS_SQL if column.plain_only else CONVERTERS_SQL)[value_type]


def _takes_any_text(field: FieldRules) -> bool:
    return field.field.value_type == "string" and not field.field.is_array


def _is_text(arrow: pa.DataType) -> bool:
    return arrow in (pa.string(), pa.large_string(), pa.string_view())


def is_list(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow) or pa.types.is_large_list(arrow) or pa.types.is_fixed_size_list(arrow))


def _types_served(arrow: pa.DataType) -> Iterable[ValueType]:
    """As `values.spell` has them for Python's types."""
    if _is_text(arrow):
        return CONVERTERS
    if pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or pa.types.is_decimal(arrow):
        return NUMERIC
    if pa.types.is_date(arrow) or pa.types.is_time(arrow) or pa.types.is_timestamp(arrow):
        return ("string",)
    return ("boolean",) if pa.types.is_boolean(arrow) else ()


def _typed_sql(cell: str, arrow: pa.DataType, value_type: ValueType) -> str:
    """The value of a scalar that is not text, or NULL."""
    if value_type not in _types_served(arrow):
        return f"CAST(NULL AS { {'number': 'DOUBLE', 'boolean': 'BOOLEAN'}.get(value_type, 'VARCHAR') })"
    if value_type == "boolean":
        return cell
    if value_type == "number" and not pa.types.is_decimal(arrow):
        return finite_sql(f"CAST({cell} AS DOUBLE)")
    text = f"CAST({cell} AS VARCHAR)"
    return text if value_type == "string" or pa.types.is_integer(arrow) else CONVERTERS_SQL[value_type](text)


def _text_sql(column: Column) -> str:
    if _is_text(column.type):
        return column.name
    return f"CAST({column.name} AS VARCHAR)" if _types_served(column.type) else "''"


def _each(items: str, item: str) -> str:
    return f"list_transform({items}, lambda item: {item})"


def _not(sql: str) -> str:
    if found := re.fullmatch(r"(\w+) IS (NOT )?NULL", sql):
        return f"{found[1]} IS {'' if found[2] else 'NOT '}NULL"
    return {"TRUE": "FALSE", "FALSE": "TRUE"}.get(sql, f"NOT ({sql})")


def _and(parts: Sequence[str]) -> str:
    return _joined(parts, "AND", neutral="TRUE")


def _or(parts: Sequence[str]) -> str:
    return _joined(parts, "OR", neutral="FALSE")


def _joined(parts: Sequence[str], operator: str, neutral: str) -> str:
    if _not(neutral) in parts:
        return _not(neutral)
    kept = [part for part in parts if part != neutral] or [neutral]
    return kept[0] if len(kept) == 1 else f" {operator} ".join(f"({part})" for part in kept)
