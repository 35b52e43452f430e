"""Asks the transpiler which pieces of a query BigQuery can run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

from transpiler.errors import TranspilationError
from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.normal_form import NormalForm, for_bigquery
from transpiler.hybrid.syntax import Name, Node, table_name, walk
from transpiler.ir import relations as rel
from transpiler.ir.hazards import may_raise
from transpiler.plan.read import read_plan
from transpiler.query import Query


class Translated(NamedTuple):
    sql: str
    """In DuckDB's SQL."""
    query: Query


class Remote:
    def __init__(
        self,
        form: NormalForm,
        tables: Mapping[Name, Name],
        stored: Container[Name],
        volatile: Container[str],
        spell: Callable[[Node], str],
        transpile: Callable[[str], Query],
    ) -> None:
        """`tables` has the transpiler's name for each stand-in, and `stored` the stand-ins that are no frames."""
        self.form = form
        self.volatile = volatile
        self.local_ctes: set[str] = set()
        self.refusals: list[TranspilationError] = []
        self._tables = tables
        self._stored = stored
        self._spell = spell
        self._transpile = transpile
        self._known: dict[str, Translated | None] = {}
        self._references = _references(form.whole(form.body))

    def is_needed_by(self, tree: Node) -> bool:
        return self.is_read_in(self.form.whole(tree))

    def is_read_in(self, tree: Node) -> bool:
        return any(table_name(node) in self._stored for node in walk(tree))

    def translate(self, query: Node) -> Translated | None:
        whole = self.form.whole(query)
        if not self._may_send(query, whole):
            return None
        sql = self._spell(for_bigquery(whole, self._tables))
        if sql not in self._known:
            try:
                self._known[sql] = Translated(sql, self._transpile(sql))
            except TranspilationError as refusal:
                self._known[sql] = None
                self.refusals.append(refusal)
        return self._known[sql]

    def can_read(self, block: Node) -> bool:
        """Whether BigQuery can give the columns that the block takes from its FROM clause."""
        columns = (syntax.column(*name) for name in syntax.columns_in(syntax.without(block, "from_table")))
        return self.translate(syntax.select(syntax.numbered(columns), block["from_table"])) is not None

    def can_test(self, condition: Node, source: Node) -> Query | None:
        translated = self.translate(syntax.select(syntax.numbered(()), source, condition))
        return translated and translated.query

    def may_raise(self, expression: Node, source: Node) -> bool:
        if not (translated := self.translate(syntax.select(syntax.numbered([expression]), source))):
            return True
        top = read_plan(translated.query.plan)[0].relation
        return isinstance(top, rel.Extend) and any(map(may_raise, top.items.values()))

    def _may_send(self, query: Node, whole: Node) -> bool:
        """A CTE that can differ from run to run is computed once: with all its readers, or in a part of its own."""
        nodes = list(walk(whole))
        if any(map(shapes.picks_a_mode, nodes)):
            return False
        if shapes.calls_any(whole, self.volatile) and any(node.get("ref_type") == "ASOF" for node in nodes):
            return False  # a first job looks for its bounds, and would draw other rows
        for name in filter(None, map(table_name, nodes)):
            if name not in self._tables and (
                len(name) > 1 or name[0] not in self.form.ctes or name[0] in self.local_ctes
            ):
                return False
        here = _references(whole)
        for cte in self.form.reached(query):
            if here[cte] < self._references[cte]:
                inside = self.form.whole(self.form.ctes[cte]["query_node"])
                if shapes.calls_any(inside, self.volatile) or not all(map(shapes.is_repeatable, walk(inside))):
                    return False
        return True


def _references(tree: Node) -> Counter[str]:
    return Counter(name[0] for name in map(table_name, walk(tree)) if len(name) == 1)
