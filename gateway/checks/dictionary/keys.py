"""The rules across records, as SQL over key relations.

A schema's key relation has a row for each record: its `place`, its `record` id, and `key_N` for its Nth field.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any

from gateway.checks.dictionary.findings import Finding, Kind, Reason
from gateway.checks.dictionary.model import Field, Schema
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.values import CONVERTERS

MAX_MATCHING_RECORDS = 10


@dataclass(frozen=True)
class KeyRelations:
    sql: Mapping[str, str]
    """What to select from, for each schema that has records."""
    rows: Callable[[str], Iterable[tuple[Any, ...]]]
    """Runs a query."""
    places: Places
    in_memory: bool = False
    """Whether they are Arrow tables that DuckDB reads."""


class KeyRule(ABC):
    def __init__(self, schema: Schema, names: Sequence[str], reason: Reason, rule: str) -> None:
        self.schema = schema.name
        self.kind = Kind(reason, schema.name, ", ".join(names), rule)
        self.positions = [schema.positions[name] for name in names]
        self._fields = [schema.fields[position] for position in self.positions]
        self._columns = [key_column(position) for position in self.positions]
        self._parts = [f"part_{index}" for index in range(len(names))]

    def findings(self, relations: KeyRelations) -> Iterator[Finding]:
        return self._describe(relations.rows(self._query(relations)), relations)

    def sample(self, relations: KeyRelations, most: int) -> tuple[int, list[Finding]]:
        """The number of findings and the first few, from one query."""
        sql = f"{self._query(relations, ', count(*) OVER ()')} LIMIT {most + MAX_MATCHING_RECORDS}"
        rows = list(relations.rows(sql))
        return rows[0][-1] if rows else 0, list(islice(self._describe((row[:-1] for row in rows), relations), most))

    @abstractmethod
    def _query(self, relations: KeyRelations, last_column: str = "") -> str:
        """Gives each offending record's place, its id, a detail, and its keys."""

    @abstractmethod
    def _describe(self, rows: Iterable[tuple[Any, ...]], relations: KeyRelations) -> Iterator[Finding]: ...

    def _keyed(self, relations: KeyRelations) -> str:
        """Adds each key as plain text, empty if it is missing, which every engine can group and join by."""
        parts = (
            f"coalesce({_joined(column) if field.is_array else column}, '') AS {part}"
            for field, column, part in zip(self._fields, self._columns, self._parts, strict=True)
        )
        columns = ", ".join(dict.fromkeys(self._columns))
        return f"(SELECT place, record, {columns}, {', '.join(parts)} FROM {relations.sql[self.schema]})"

    def _value(self, keys: Sequence[Any]) -> Any:
        values = {field.name: _typed(key, field) for field, key in zip(self._fields, keys, strict=True)}
        return values if len(keys) > 1 else values.popitem()[1]


class UniqueRule(KeyRule):
    """`unique` skips missing values. In a `uniqueKey` they equal each other."""

    def _query(self, relations: KeyRelations, last_column: str = "") -> str:
        parts, keyed, suspects = ", ".join(self._parts), self._keyed(relations), ""
        if self.kind.reason is Reason.INVALID_BY_UNIQUE:
            keyed = f"(SELECT * FROM {keyed} WHERE part_0 <> '')"
        if relations.in_memory:  # where sorting hashes takes half the time of grouping text; on disk it takes longer
            hashes = f"SELECT hash({parts}) AS h FROM {keyed}"
            twice = f"SELECT DISTINCT h FROM ({hashes}) QUALIFY h = lag(h) OVER (ORDER BY h)"
            suspects, keyed = f"WITH suspects AS (FROM {keyed} WHERE hash({parts}) IN ({twice})) ", "suspects"
        repeated = f"SELECT {parts}, count(*) AS matches FROM {keyed} GROUP BY {parts} HAVING matches > 1"
        return (
            f"{suspects}SELECT place, record, matches, {', '.join(self._columns)}{last_column}"
            f" FROM {keyed} JOIN ({repeated}) USING ({parts}) ORDER BY {parts}, place, record"
        )

    def _describe(self, rows: Iterable[tuple[Any, ...]], relations: KeyRelations) -> Iterator[Finding]:
        for keys, group in groupby(rows, lambda row: [key or None for key in row[3:]]):
            head, value = list(islice(group, MAX_MATCHING_RECORDS)), self._value(keys)
            names = tuple(filter(None, (relations.places.name(place, record) for place, record, *_ in head)))
            for place, record, matches, *_ in chain(head, group):
                finding = Finding(*self.kind, value, f"is shared by {matches:,} records", matches=matches)
                finding.matching_records = names
                yield relations.places.locate(finding, place, record)


class ForeignRule(KeyRule):
    """One parent record must have all the values that the child gives. An array gives each of its items in turn."""

    def __init__(self, schema: Schema, local: Sequence[str], parent: Schema, foreign: Sequence[str]) -> None:
        super().__init__(schema, local, Reason.INVALID_BY_FOREIGNKEY, f"foreignKey {parent.name}({', '.join(foreign)})")
        self.parent = parent.name
        self.parent_positions = [parent.positions[name] for name in foreign]
        self._items = [f"item_{index}" for index in range(len(local))]
        self._first_array = next((index for index, field in enumerate(self._fields) if field.is_array), None)

    def _query(self, relations: KeyRelations, last_column: str = "") -> str:
        unknown = "FALSE" if self._first_array is None else "unknown_items"
        return (
            f"SELECT place, record, {unknown}, {', '.join(self._columns)}{last_column} FROM {self._orphans(relations)}"
            f" ORDER BY place, record, {', '.join(self._parts)}"
        )

    def _describe(self, rows: Iterable[tuple[Any, ...]], relations: KeyRelations) -> Iterator[Finding]:
        message = f"is not in {self.parent}" + ("" if self.parent in relations.sql else ", which has no records")
        for place, record, unknown_items, *keys in rows:
            finding = Finding(*self.kind, self._value(keys), message)
            if self._first_array is not None:
                items, absent = keys[self._first_array] or (), set(unknown_items)
                finding.invalid_items = [position for position, item in enumerate(items) if item in absent]
            yield relations.places.locate(finding, place, record)

    def _orphans(self, relations: KeyRelations) -> str:
        children = self._keyed(relations)
        for field, column, part, item in zip(self._fields, self._columns, self._parts, self._items, strict=True):
            each = f"unnest(CASE WHEN len({column}) > 0 THEN {column} ELSE [''] END)" if field.is_array else part
            children = f"(SELECT *, {each} AS {item} FROM {children})"
        branches = (self._unmatched(children, given, relations) for given in self._ways_given(children, relations))
        orphans = f"({' UNION ALL '.join(branches)})"
        if self._first_array is None:
            return orphans
        parts, item = ", ".join(self._parts), self._items[self._first_array]
        by_key = (
            f"(SELECT {parts}, list({item} ORDER BY {item}) AS unknown_items"
            f" FROM (SELECT DISTINCT {parts}, {item} FROM {orphans}) GROUP BY {parts})"
        )
        return f"(SELECT * FROM {self._keyed(relations)} JOIN {by_key} USING ({parts}))"

    def _ways_given(self, children: str, relations: KeyRelations) -> list[tuple[bool, ...]]:
        """Which of the key's fields children fill in. Each way needs a join of its own."""
        ways = {(True,) * len(self._items)}
        if len(self._items) > 1:
            filled = ", ".join(f"{item} <> ''" for item in self._items)
            ways |= {way for way in relations.rows(f"SELECT DISTINCT {filled} FROM {children}") if any(way)}
        return sorted(ways)

    def _unmatched(self, children: str, given: Sequence[bool], relations: KeyRelations) -> str:
        join = ""
        if self.parent in relations.sql:
            pairs = zip(self._items, self.parent_positions, given, strict=True)
            equal = " AND ".join(f"child.{item} = parent.{key_column(at)}" for item, at, is_given in pairs if is_given)
            join = f"ANTI JOIN {relations.sql[self.parent]} AS parent ON {equal}"
        way = " AND ".join(f"{item} {'<>' if each else '='} ''" for item, each in zip(self._items, given, strict=True))
        return f"SELECT child.* FROM {children} AS child {join} WHERE {way}"


def unique_rules(schema: Schema) -> list[KeyRule]:
    rules: list[KeyRule] = []
    if key := schema.restrictions.unique_key:
        rules.append(UniqueRule(schema, key, Reason.INVALID_BY_UNIQUE_KEY, "uniqueKey"))
    return rules + [UniqueRule(schema, [f.name], Reason.INVALID_BY_UNIQUE, "unique") for f in schema.fields if f.unique]


def foreign_rules(schemas: Sequence[Schema]) -> list[ForeignRule]:
    by_name = {schema.name: schema for schema in schemas}
    return [
        ForeignRule(schema, [m.local for m in key.mappings], by_name[key.schema], [m.foreign for m in key.mappings])
        for schema in schemas
        for key in schema.restrictions.foreign_key or ()
        if key.mappings
    ]


def key_positions(schema: str, rules: Iterable[KeyRule]) -> list[int]:
    """The fields of a schema that the rules read."""
    positions: set[int] = set()
    for rule in rules:
        if rule.schema == schema:
            positions.update(rule.positions)
        elif isinstance(rule, ForeignRule) and rule.parent == schema:
            positions.update(rule.parent_positions)
    return sorted(positions)


def key_column(position: int) -> str:
    return f"key_{position}"


def _joined(items: str) -> str:
    """Each item follows its length, so that no two lists give the same text."""
    return f"array_to_string(list_transform({items}, lambda item: CAST(length(item) AS VARCHAR) || ':' || item), '')"


def _typed(key: Any, field: Field) -> Any:
    if isinstance(key, list):
        return [_typed(item, field) for item in key]
    value = None if key is None else CONVERTERS[field.value_type](key)
    return key if value is None else value
