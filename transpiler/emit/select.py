"""One SELECT under construction, and the names that it uses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum

from sqlglot import exp

from transpiler.emit.context import current
from transpiler.emit.generator import identifier, make
from transpiler.emit.ordering import Key, constant_key, sort_keys
from transpiler.emit.sql import Sql, and_, fn, sql, word
from transpiler.emit.values import Value
from transpiler.ir.expressions import Column, SortKey

# https://cloud.google.com/bigquery/docs/schemas#column_names
_RESERVED_PREFIX = re.compile(
    r"_(TABLE_|FILE_|PARTITION|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER|CHANGE_|FIELD_|AUX|V\d)", re.I
)
_NOT_IN_A_NAME = re.compile(r"\W+", re.A)


class Stage(IntEnum):
    """Clauses in the order that SQL evaluates them. An operator that needs an earlier one starts a new SELECT."""

    SOURCE = 0
    GROUPED = 1
    WINDOWED = 2
    LIMITED = 3


class Names:
    """Hands out names that BigQuery accepts and that differ even when case is ignored."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}
        self._counts: dict[str, int] = {}

    def fresh(self, hint: str, fallback: str = "c") -> str:
        if not (hint.isascii() and hint.isidentifier()):
            hint = _NOT_IN_A_NAME.sub("_", hint).strip("_")[:40].rstrip("_")
        if hint[:1].isdigit() or (hint[:1] == "_" and _RESERVED_PREFIX.match(hint)):
            hint = fallback + hint
        name = hint = hint[:280]
        while not name or name.lower() in self._taken:
            stem = f"{hint}_" if hint else fallback
            self._counts[stem] = self._counts.get(stem, bool(hint)) + 1
            name = f"{stem}{self._counts[stem]}"
        self._taken.add(name.lower())
        return name


class Select:
    def __init__(self) -> None:
        self.stage = Stage.SOURCE
        self.values: dict[Column, Value] = {}
        self.source: exp.Expr | None = None
        self.joins: list[exp.Join] = []
        self.where: list[Sql] = []
        self.keys: list[Value] = []
        self.sets: list[list[int]] | None = None
        self.grouped = False
        self.having: list[Sql] = []
        self.qualify: list[Sql] = []
        self.order: Sequence[SortKey] = ()
        self.limit: int | None = None
        self.offset = 0
        self.aggregates: list[Sql] = []
        self.windows: set[Column] = set()
        self.computed_keys: set[Column] = set()
        """BigQuery may not match a repeated grouping expression, so these are only used as they are."""
        self.closed = False
        """Whether it holds a value that must not be written again."""
        self.computes = False
        """Whether a value is more than a column, and so would not be NULL on a row that an outer join pads."""
        self.tables: list[tuple[exp.Alias, list[exp.Column]]] = []
        self.whole: exp.Expr | None = None
        """A set operation that is this SELECT's source, which can stand in for it while nothing has been added."""

    def read_from(self, source: exp.Expr, alias: str, names: Iterable[str]) -> list[Sql]:
        """Makes `source` the FROM item, and returns its named columns."""
        columns = [make(exp.Column, this=identifier(name), table=alias) for name in names]
        self.source = make(exp.Alias, this=source, alias=alias)
        self.tables.append((self.source, columns))
        return list(map(Sql, columns))

    def build(self, outputs: Sequence[tuple[str, Sql]]) -> exp.Select:
        outputs = outputs or [("present", sql(1))]
        items = [_aliased(value, name) for name, value in outputs]
        clauses: dict[str, object] = {"expressions": items}
        if self.grouped:
            clauses |= self._grouping(outputs)
        if self.order:
            clauses["order"] = make(exp.Order, expressions=[key.node for key in self._sort_keys(outputs)])
        for name, kind, conditions in (
            ("where", exp.Where, self.where),
            ("having", exp.Having, self.having),
            ("qualify", exp.Qualify, self.qualify),
        ):
            if conditions:
                clauses[name] = make(kind, this=and_(conditions).node)
        if self.limit is not None or self.offset:
            clauses["limit"] = make(
                exp.Limit, expression=sql(2**63 - 1 - self.offset if self.limit is None else self.limit).node
            )
        if self.offset:
            clauses["offset"] = make(exp.Offset, expression=sql(self.offset).node)
        source = self._source(
            {name.lower() for (name, _), item in zip(outputs, items, strict=True) if isinstance(item, exp.Alias)}
        )
        if source is None and (self.stage > Stage.SOURCE or self.where):
            source = fn.UNNEST(word("[1]")).node
        if source is not None:
            clauses["from_"] = make(exp.From, this=source)
        return make(exp.Select, **clauses, joins=self.joins)

    def _source(self, aliases: set[str]) -> exp.Expr | None:
        """A lone table's columns need no qualifier, unless an alias or the table would capture the name."""
        if self.joins or len(self.tables) != 1 or self.tables[0][0] is not self.source or current.get().unnests_structs:
            return self.source
        table, columns = self.tables[0]
        path = str(table.args["this"].args.get("this")).strip("`").lower()
        captured = {table.args["alias"].lower(), path, path.rpartition(".")[2]}
        if self.stage > Stage.SOURCE or self.order:
            captured |= aliases
        qualified = False
        for column in columns:
            name = column.args["this"]
            if name.strip("`").lower() in captured or name[0] == "_":
                qualified = True
            else:
                column.args["table"] = None
        return table if qualified else table.args["this"]

    def _grouping(self, outputs: Sequence[tuple[str, Sql]]) -> dict[str, object]:
        if self.sets is not None:
            sets = [make(exp.Tuple, expressions=[self.keys[index].node for index in each]) for each in self.sets]
            return {
                "group": make(exp.Group, expressions=[make(exp.Anonymous, this="GROUPING SETS ", expressions=sets)])
            }
        if not self.keys:
            calls = {id(call.node) for call in self.aggregates}
            aggregates = any(id(node) in calls for _, value in outputs for node in value.node.walk())
            return {} if aggregates else {"group": make(exp.Group, expressions=[word("()").node])}
        selected = {id(value.node) for _, value in outputs}
        sorted_by = {id(self.values[key.column].node) for key in self.order}
        if not self.aggregates and not self.having and sorted_by <= selected == {id(key.node) for key in self.keys}:
            return {"distinct": make(exp.Distinct)}
        keys: list[Sql] = []
        for key in self.keys:
            named = [word(identifier(name)) for name, value in outputs if value.node is key.node]
            keys += [key] if isinstance(key.node, exp.Column) or not named else named
        return {"group": make(exp.Group, expressions=[key.node for key in keys])}

    def _sort_keys(self, outputs: Sequence[tuple[str, Sql]]) -> list[Sql]:
        aliases = {id(value.node): name for name, value in reversed(outputs)}
        keys = []
        for key in self.order:
            value = self.values[key.column]
            if alias := aliases.get(id(value.node)):
                value = value.standing_for(word(identifier(alias)))
            keys.append(Key(value, key.descending, key.nulls_first))
        return sort_keys(keys) or [constant_key()]


def _aliased(value: Sql, name: str) -> exp.Expr:
    spelled = identifier(name)
    if isinstance(value.node, exp.Column) and value.node.args["this"] == spelled:
        return value.node
    return make(exp.Alias, this=value.node, alias=spelled)
