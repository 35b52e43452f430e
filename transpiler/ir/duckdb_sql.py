"""Prints the plan as DuckDB SQL: to evaluate constants, and to run a query locally with its tiebreaks appended."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from msgspec.structs import replace

from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    MIRRORED,
    NOT_DISTINCT,
    Bound,
    Call,
    Column,
    Constant,
    Expression,
    Lambda,
    Measure,
    SortKey,
    WindowCall,
    all_of,
)
from transpiler.ir.hazards import DRAW
from transpiler.types import DECIMALS, FLOATS, INTEGERS, NAIVE_TIMESTAMPS, TEMPORAL, TEXT, Type, quoted

_INFIX = {*MIRRORED, NOT_DISTINCT, "IS DISTINCT FROM", "and", "or"}
_SUFFIX = {"is_null": "IS NULL", "is_not_null": "IS NOT NULL"}
SPELLED_OUT_ITEMS = 20
_FROM_NUMBER = {
    "DATE": "DATE '1970-01-01' + item::INTEGER",
    "TIMESTAMP": "make_timestamp(item)",
    "TIMESTAMPTZ": "make_timestamptz(item)",
}
_JOINS = {"inner": "JOIN", "left": "LEFT JOIN", "right": "RIGHT JOIN", "full": "FULL JOIN"}


def text_literal(text: str) -> str:
    spelled = "'" + text.replace("'", "''") + "'"
    return "(" + spelled.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else spelled


def literal(type_: Type, value: Any) -> str:
    """A value of exactly this type."""
    if type_.id == "NULL":
        return "NULL"
    if type_.id == "STRUCT" and value is not None:
        fields = list(map(literal, type_.children, value))
        return _struct(type_, fields)
    if type_.id == "LIST" and value:
        if len(value) > SPELLED_OUT_ITEMS and (compact := _long_list(type_, value)):
            return compact
        return f"[{', '.join(literal(type_.element, item) for item in value)}]"
    return f"CAST({'NULL' if value is None else _untyped(type_, value)} AS {_spelled(type_)})"


def _long_list(type_: Type, items: Sequence[Any]) -> str | None:
    """As one text: DuckDB's parser takes about 10 kB for each item that is written out."""
    element = type_.element
    if element.id == "VARCHAR":
        texts = ("NULL" if item is None else "'" + re.sub(r"['\\]", r"\\\g<0>", item) + "'" for item in items)
    elif element.id in DECIMALS:
        texts = ("NULL" if item is None else _untyped(element, item) for item in items)
    elif element.id in INTEGERS | FLOATS | _FROM_NUMBER.keys():
        texts = ("NULL" if item is None else str(item) for item in items)
    else:
        return None
    text = text_literal(f"[{', '.join(texts)}]")
    if element.id in _FROM_NUMBER:
        text = f"list_transform(CAST({text} AS BIGINT[]), lambda item: {_FROM_NUMBER[element.id]})"
    return f"CAST({text} AS {type_})"


def _spelled(type_: Type) -> str:
    return str(type_).replace("NULL[]", '"NULL"[]')


def _struct(type_: Type, fields: list[str]) -> str:
    if not type_.names:
        return f"row({', '.join(fields)})"
    named = (f"{quoted(name)} := {field}" for name, field in zip(type_.names, fields, strict=True))
    return f"struct_pack({', '.join(named)})"


def _untyped(type_: Type, value: Any) -> str:
    kind = type_.id
    if kind in TEXT:
        return text_literal(value)
    if kind in INTEGERS or kind in FLOATS or kind == "BOOLEAN":
        return f"'{value}'"
    if kind in DECIMALS:
        whole, fraction = divmod(abs(value), 10**type_.scale)
        return f"'{'-' * (value < 0)}{whole}.{fraction:0{type_.scale}}'"
    if kind in TEMPORAL and abs(value) == (2**31 - 1 if kind == "DATE" else 2**63 - 1):
        return "'infinity'" if value > 0 else "'-infinity'"
    if kind in NAIVE_TIMESTAMPS:
        return f"make_timestamp(CAST('{value}' AS BIGINT))"
    match kind:
        case "LIST":
            return "[]"
        case "BLOB":
            return f"unhex('{value.hex()}')"
        case "DATE":
            return f"DATE '1970-01-01' + ({value})"
        case "TIME":
            return f"'{value // 3_600_000_000}:{value // 60_000_000 % 60:02}:{value % 60_000_000 / 1e6:09.6f}'"
        case "TIMESTAMPTZ" | "TIMESTAMPTZ_NS":
            return f"make_timestamptz(CAST('{value}' AS BIGINT))"
        case "INTERVAL":
            return "'{} months {} days {} microseconds'".format(*value)
    raise TranspilationError(f"Type {type_}", "BigQuery has no type that holds the same values.")


def _as_planned(column: Column) -> str:
    """What the plan takes for text may be stored as an ENUM or a UUID, which cannot hold every text."""
    is_text = str(column.type).rstrip("[]") == "VARCHAR"
    return f"CAST({quoted(column.name)} AS {column.type})" if is_text else quoted(column.name)


class Printer:
    """Gives each column a unique name, so that every relation can simply select all that is below it."""

    def __init__(self, local_names: Mapping[tuple[str, ...], tuple[str, ...]]) -> None:
        self._local_names = local_names
        self._names: dict[Column | rel.Shared, str] = {}

    def query(self, root: rel.Root, unused_ctes: list[str]) -> str:
        shared = unused_ctes + [self._shared(each) for each in reversed(root.shared)]
        items = (f"{self._name(c)} AS {quoted(name)}" for c, name in zip(root.columns, root.names, strict=True))
        body = f"SELECT {', '.join(items)} FROM ({self._relation(root.relation)}){self._order(root.order)}"
        return f"WITH RECURSIVE {', '.join(shared)} {body}" if shared else body

    def expression(self, node: Expression) -> str:
        if isinstance(node, Column):
            return self._name(node)
        if isinstance(node, Constant):
            return literal(node.type, node.value)
        if isinstance(node, Lambda):
            return f"lambda {self._list(node.parameters)}: {self.expression(node.body)}"
        return self._call(node, [self.expression(arg) for arg in node.args])

    def _call(self, call: Call, args: list[str]) -> str:
        name = call.name
        if name in _INFIX:
            return "(" + f" {name} ".join(args) + ")"
        if name in _SUFFIX:
            return f"({args[0]} {_SUFFIX[name]})"
        match name:
            case "cast" | "try_cast":
                return f"{name}({args[0]} AS {_spelled(call.type)})"
            case "not":
                return f"(NOT {args[0]})"
            case "in":
                return f"({args[0]} IN ({', '.join(args[1:])}))"
            case "case":
                branches = (f"WHEN {when} THEN {then}" for when, then in zip(args[::2], args[1::2], strict=False))
                return f"CASE {' '.join(branches)} ELSE {args[-1]} END"
            case "coalesce":
                return f"coalesce({', '.join(args)})"
            case "struct_pack":
                return _struct(call.type, args)
            case "struct_insert":
                added = zip(call.type.names[1 - len(args) :], args[1:], strict=True)
                args = [args[0], *(f"{quoted(field)} := {value}" for field, value in added)]
            case "in_list":
                name = "contains"
        text = f"{quoted(name)}({', '.join(args)})"
        # Given its operands' casts, DuckDB would widen a decimal once more.
        return f"CAST({text} AS {call.type})" if call.type.id == "DECIMAL" else text

    def _name(self, item: Column | rel.Shared) -> str:
        return self._names.setdefault(item, f"__{len(self._names)}")

    def _list(self, nodes: Iterable[Expression]) -> str:
        return ", ".join(map(self.expression, nodes))

    def _items(self, items: Iterable[tuple[Column, str]]) -> str:
        return ", ".join(f"{text} AS {self._name(column)}" for column, text in items) or "NULL"

    def _order(self, keys: tuple[SortKey, ...]) -> str:
        parts = [
            f"{self.expression(key.expression)}{' DESC' * key.descending}{' NULLS FIRST' * key.nulls_first}"
            for key in keys
        ]
        return f" ORDER BY {', '.join(parts)}" if parts else ""

    def _measure(self, measure: Measure, modifier: str = "") -> str:
        inside = f"{'DISTINCT ' * measure.distinct}{self._list(measure.args)}{self._order(measure.order)}{modifier}"
        keep = f" FILTER ({self.expression(measure.filter)})" if measure.filter else ""
        return f"{quoted(measure.name)}({inside}){keep}"

    def _bound(self, bound: Bound) -> str:
        if bound.side == "current":
            return "CURRENT ROW"
        return f"{self.expression(bound.offset) if bound.offset else 'UNBOUNDED'} {bound.side}"

    def _window(self, call: WindowCall) -> str:
        if call.measure.name == DRAW:
            return "random()"
        partition = f"PARTITION BY {self._list(call.partition)}" if call.partition else ""
        frame = f"{call.frame.unit} BETWEEN {self._bound(call.frame.start)} AND {self._bound(call.frame.end)}"
        exclude = f" EXCLUDE {call.exclude.replace('_', ' ')}" if call.exclude else ""
        measure, ignore_nulls = call.measure, call.ignore_nulls
        # Over a window DuckDB reads first and last as first_value and last_value, which take no FILTER.
        if measure.filter and measure.name == "first":
            measure = replace(measure, name="arbitrary")
        elif measure.filter and measure.name == "last":  # only IGNORE NULLS gives it one
            measure, ignore_nulls = replace(measure, filter=None), True
        elif measure.name == "fill":  # with a key of its own, its window may have the tiebreak's too
            measure = replace(measure, order=call.order[:1])
        function = self._measure(measure, " IGNORE NULLS" * ignore_nulls)
        return f"{function} OVER ({partition}{self._order(call.order)} {frame}{exclude})"

    def _branch(self, branch: rel.Branch) -> str:
        return f"(SELECT {self._list(branch.columns) or 'NULL'} FROM ({self._relation(branch.relation)}))"

    def _shared(self, shared: rel.Shared) -> str:
        columns = f"({self._list(shared.body.columns)})" if shared.body.columns else ""
        step = f" UNION ALL {self._branch(shared.step)}" if shared.step else ""
        return f"{self._name(shared)}{columns} AS ({self._branch(shared.body)}{step})"

    def _renamed(self, query: str, columns: list[Column]) -> str:
        return f"FROM ({query}) t({self._list(columns)})" if columns else query

    def _aggregate(self, node: rel.Aggregate, source: str) -> str:
        keys = list(map(self._name, node.groups))
        items = self._items((column, self.expression(key)) for column, key in node.groups.items())
        measures = [
            (column, f"grouping({keys[m.args[0].value]})" if m.name == "grouping" else self._measure(m))  # type: ignore[union-attr]
            for column, m in node.measures.items()
        ]
        sets = (f"({', '.join(keys[index] for index in each)})" for each in node.sets or [[*range(len(keys))]])
        selected = ", ".join([*keys, self._items(measures)])
        return f"SELECT {selected} FROM (SELECT *, {items} FROM {source}) GROUP BY GROUPING SETS ({', '.join(sets)})"

    def _relation(self, node: rel.Relation) -> str:
        match node:
            case rel.Read():
                table = ".".join(map(quoted, self._local_names[node.path]))
                return f"SELECT {self._items((column, _as_planned(column)) for column in node.columns)} FROM {table}"
            case rel.Values():
                rows = node.rows or [[Constant(column.type, None) for column in node.columns]]
                values = ", ".join(f"({self._list(row) or 'NULL'})" for row in rows)
                return self._renamed(f"FROM (VALUES {values}) LIMIT {len(node.rows)}", node.columns)
            case rel.Reference():
                items = self._items((here, self._name(there)) for here, there in node.columns.items())
                return f"SELECT {items} FROM {self._name(node.shared)}"
            case rel.SetOperation():
                operator = f" {node.kind}{'' if node.distinct else ' ALL'} "
                return self._renamed(operator.join(map(self._branch, node.branches)), node.columns)
            case rel.Join():
                left, right = self._relation(node.left), self._relation(node.right)
                condition = self.expression(all_of(node.conditions))
                if node.mark:  # the passes leave only an IN that is not correlated
                    equality = cast(Call, node.conditions[0])
                    needle, item = map(self.expression, equality.args)
                    return (
                        f"SELECT *, {needle} IN (SELECT {item} FROM ({right})) AS {self._name(node.mark)} FROM ({left})"
                    )
                return f"FROM ({left}) {_JOINS[node.kind]} ({right}) ON {condition}"
        source = f"({self._relation(node.input)})"
        match node:
            case rel.Filter():
                return f"FROM {source} WHERE {self.expression(all_of(node.conditions))}"
            case rel.Extend():
                replaced = self._list(node.items.keys() & rel.outputs(node.input))
                kept = f"* EXCLUDE ({replaced})" if replaced else "*"
                items = self._items((column, self.expression(item)) for column, item in node.items.items())
                return f"SELECT {kept}, {items} FROM {source}"
            case rel.Window():
                return f"SELECT *, {self._items((c, self._window(w)) for c, w in node.items.items())} FROM {source}"
            case rel.Aggregate():
                return self._aggregate(node, source)
            case rel.Fetch():
                limit = "" if node.count is None else f" LIMIT {node.count}"
                return f"FROM {source}{self._order(node.order)}{limit} OFFSET {node.offset}"
        items, element, offset = self.expression(node.source), self._name(node.element), self._name(node.offset)
        unnested = f"SELECT unnest({items}) AS {element}, unnest(range(len({items}))) AS {offset}"
        return f"FROM {source} {'LEFT JOIN' if node.keep_empty else 'JOIN'} ({unnested}) ON true"
