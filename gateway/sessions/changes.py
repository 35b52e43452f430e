"""Reads UPDATE, DELETE, MERGE and INSERT's ON CONFLICT into one form: that of MERGE."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gateway.core.text import sql_name
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.syntax import Node, Path, Syntax, become, ctes_of, kind_of, path_of, walk
from gateway.sessions.text import Text

DEFAULT = "DEFAULT"
When = Literal["matched", "no source", "no target"]


@dataclass
class Clause:
    when: When
    action: str
    """UPDATE, DELETE, INSERT, NOTHING or ERROR."""
    condition: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    """By the column's name in lower case."""


@dataclass
class Change:
    path: Path
    alias: str
    clauses: list[Clause]
    source: str | None = None
    on: str = "true"
    ctes: list[Node] = field(default_factory=list)
    returning: str | None = None


def read_update_or_delete(node: Node, syntax: Syntax) -> Change:
    table, is_update = node["table"], kind_of(node) == "UPDATE_QUERY_NODE"
    path = path_of(table)
    condition = node["set_info"]["condition"] if is_update else node["condition"]
    where = syntax.expression_sql(condition) if condition else "true"
    others = [node["from_table"]] if is_update else node["using_clauses"]
    source = ", ".join(syntax.table_sql(other) for other in others if other and kind_of(other) != "EMPTY")
    change = Change(path, table["alias"] or path[-1], [], ctes=ctes_of(node), returning=returning_of(node, syntax))
    if not is_update:
        change.clauses = [Clause("matched", "DELETE", f"EXISTS (FROM {source} WHERE {where})" if source else where)]
    elif source:
        change.source, change.on = source, where
        change.clauses = [Clause("matched", "UPDATE", None, _assignments(node["set_info"], syntax))]
    else:
        change.clauses = [Clause("matched", "UPDATE", where, _assignments(node["set_info"], syntax))]
    return change


def read_upsert(node: Node, syntax: Syntax, incoming: str, names: Sequence[str], key: Sequence[str]) -> Change:
    """The incoming columns get other names, since a bare name means the table's own column."""
    info, path = node["on_conflict_info"], path_of(node)
    alias = (node.get("table_ref") or {}).get("alias") or path[-1]
    new = {name.lower(): f"duckbq_new_{place}" for place, name in enumerate(names)}
    for column in walk(info):
        parts = column.get("column_names") or []
        if kind_of(column) == "column_ref" and len(parts) > 1 and parts[0].lower() == "excluded":
            become(column, syntax.expression(sql_name(new[parts[1].lower()], *parts[2:])))
    if info.get("condition"):
        raise SessionRefusalError("On a remote table, ON CONFLICT takes a WHERE only after DO UPDATE.")
    if info["action_type"] == "UPDATE":
        condition = info["set_info"]["condition"] and syntax.expression_sql(info["set_info"]["condition"])
        matched = Clause("matched", "UPDATE", condition, _assignments(info["set_info"], syntax))
    elif info["action_type"] == "REPLACE":
        given = [name.lower() for name in node["columns"] or names]
        matched = Clause("matched", "UPDATE", None, {name: new[name] for name in given if name not in key})
    else:
        matched = Clause("matched", "NOTHING")
    source = f"{incoming} AS excluded({', '.join(new.values())})"
    on = " AND ".join(f"{sql_name(alias, name)} = {new[name]}" for name in key)
    clauses = [matched, Clause("no target", "INSERT", None, new)]
    return Change(path, alias, clauses, source, on, returning=returning_of(node, syntax))


class MergeText:
    """MERGE has no syntax tree."""

    def __init__(self, sql: str, syntax: Syntax) -> None:
        self._text = text = Text(sql)
        self._syntax = syntax
        merge = text.find("MERGE")
        self.ctes = ctes_of(syntax.query(f"{text.between(0, merge)} SELECT 1"))
        self.path, after = text.name(merge + 2)
        self._using = text.find("USING", start=after)
        self.alias = text.name(self._using - 1)[0][0] if self._using > after else self.path[-1]
        self._when = text.find("WHEN", start=self._using)
        self._on = max(
            place for place in range(self._when) if text[place] in ("ON", "USING") and not text.tokens[place].depth
        )
        self.source = text.between(self._using + 1, self._on)

    def with_source(self, source: str) -> str:
        return self._text.replaced(self._using + 1, self._on, source)

    def source_alias(self) -> str | None:
        table = self._syntax.table(self.source)
        return table.get("alias") or table.get("table_name")

    def read(self, names: Sequence[str], source_names: Callable[[], list[str]]) -> Change:
        text, source, alias = self._text, self.source, self.source_alias()
        if not alias and kind_of(self._syntax.table(source)) != "JOIN":
            alias, source = "duckbq_source", f"{source} AS duckbq_source"

        def of_source(name: str) -> str:
            return sql_name(alias, name) if alias else sql_name(name)

        on = text.between(self._on + 1, self._when)
        if text[self._on] == "USING":
            keys = [text.name(start)[0][0] for start, _ in text.split(self._on + 2, self._when - 1)]
            on = " AND ".join(f"{sql_name(self.alias, key)} = {of_source(key)}" for key in keys)
        end = text.find("RETURNING", start=self._when)
        clauses = [
            self._clause(start, stop, [name.lower() for name in names], source_names, of_source)
            for start, stop in text.split(self._when + 1, end, "WHEN")
        ]
        return Change(self.path, self.alias, clauses, source, on, self.ctes, text.between(end + 1) or None)

    def _clause(
        self,
        start: int,
        stop: int,
        names: list[str],
        source_names: Callable[[], list[str]],
        of_source: Callable[[str], str],
    ) -> Clause:
        text = self._text
        then = text.find("THEN", start=start)
        conjunction = text.find("AND", start=start, stop=then)
        when: When = (
            "matched" if text[start] == "MATCHED" else "no source" if text[conjunction - 1] == "SOURCE" else "no target"
        )
        action = text[text.skip(then + 1, "DO")]
        clause = Clause(when, action, text.between(conjunction + 1, then) or None)
        rest = [text[place] for place in range(then + 2, stop)]
        if action not in ("UPDATE", "INSERT") or rest == ["DEFAULT", "VALUES"]:
            return clause
        if rest[:2] == ["BY", "NAME"] and rest[2:] in ([], ["*"]):
            clause.values = {name.lower(): of_source(name) for name in source_names()}
        elif rest in ([], ["*"], ["SET", "*"], ["BY", "POSITION"], ["BY", "POSITION", "*"]):
            clause.values = dict(zip(names, map(of_source, source_names()), strict=True))
        elif action == "UPDATE":
            clause.values = _assignments(
                self._syntax.change(f"UPDATE t {text.between(then + 2, stop)}")["set_info"], self._syntax
            )
        else:
            values = text.find("VALUES", start=then)
            listed = [text.name(first)[0][0].lower() for first, _ in text.split(then + 3, values - 1)]
            expressions = [text.between(*each) for each in text.split(values + 2, stop - 1)]
            clause.values = dict(zip(listed or names, expressions, strict=True))
        return clause


def returning_of(node: Node, syntax: Syntax) -> str | None:
    return syntax.expression_sql(*node["returning_list"]) if node["returning_list"] else None


def _assignments(info: Node, syntax: Syntax) -> dict[str, str]:
    pairs = zip(info["columns"], info["expressions"], strict=True)
    return {name.lower(): syntax.expression_sql(value) for name, value in pairs}
