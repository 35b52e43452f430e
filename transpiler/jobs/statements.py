"""Makes a job of any part of a plan."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from transpiler import passes
from transpiler.binding.values import from_arrow
from transpiler.emit.result import emit_query
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Expression
from transpiler.ir.rebuild import rebuild
from transpiler.ir.repeatability import Repeatability
from transpiler.ir.sharing import rebuild_shared
from transpiler.jobs.storing import storable
from transpiler.query import Query, Splitting, Step, Steps
from transpiler.tables import Table
from transpiler.types import arrow_schema


class Statements:
    def __init__(self, whole: Query, how: Splitting) -> None:
        self.how = how
        self._whole = whole

    @staticmethod
    def purpose_of(shared: rel.Shared) -> str:
        name = "a subquery" if shared.name.startswith("__") else shared.name
        return f"Computes {name} once, as it is read more than once and could differ between runs"

    def is_steady(self, relation: rel.Relation, columns: Sequence[Column]) -> bool:
        """Whether two jobs see the same values in these columns."""
        return not Repeatability(self.how.unsteady_tables).varies(relation, columns)

    def query(self, root: rel.Root, stored: Table | None) -> Steps[Query]:
        """The plan as a statement, once all that it must compute once is stored."""
        root = passes.run(passes.LEGALIZE, root)
        while self.how.stores and (once := [shared for shared in root.shared if shared.once]):
            root = yield from self.store_shared(root, once[-1], is_legal=True)
        return self._printed(root, stored)

    def fetch(self, purpose: str, relation: rel.Relation, columns: Sequence[Column]) -> Steps[list[tuple[Any, ...]]]:
        """The rows, with values as a `Constant` holds them."""
        root = self._root(relation, columns)
        rows = yield Step(purpose, (yield from self.query(passes.run(passes.OPTIMIZE, root), None)))
        values = (from_arrow(rows.column(index), column.type) for index, column in enumerate(columns))
        return list(zip(*values, strict=True))

    def store(
        self, purpose: str, relation: rel.Relation, columns: Sequence[Column], *, is_legal: bool = False
    ) -> Steps[rel.Relation]:
        """A read of the temporary table that then holds these columns of the relation."""
        root, table = storable(self._root(relation, columns))
        query = self._printed(root, table) if is_legal else (yield from self.query(root, table))
        path = yield Step(purpose, query)
        items: dict[Column, Expression] = {
            column: Column(name, column.type) for column, name in zip(columns, table.schema.names, strict=True)
        }
        read = [each for each in items.values() if isinstance(each, Column)]
        return rel.Extend(rel.Read(tuple(path.split(".")), read, stored=True), items)

    def store_shared(self, root: rel.Root, shared: rel.Shared, *, is_legal: bool = False) -> Steps[rel.Root]:
        columns = list(dict.fromkeys(shared.body.columns))
        read = yield from self.store(self.purpose_of(shared), shared.body.relation, columns, is_legal=is_legal)

        def edit(old: rel.Shared, copy: rel.Shared) -> None:
            if old is shared:
                copy.body, copy.step, copy.once = rel.Branch(read, old.body.columns), None, False

        return rebuild_shared(root, edit)

    def _root(self, relation: rel.Relation, columns: Sequence[Column]) -> rel.Root:
        names = [column.name or "value" for column in columns]
        return rel.Root(relation, list(columns), names, time_zone=self._whole.time_zone, encode=True)

    def _printed(self, root: rel.Root, stored: Table | None) -> Query:
        if instants := self.how.as_of:
            root = rebuild(root, rel.Read, lambda read: replace(read, as_of=instants.get(".".join(read.path))))
        emitted = emit_query(root)
        return dataclasses.replace(
            self._whole,
            sql=emitted.sql,
            schema=arrow_schema(root.names, [column.type for column in root.columns], root.time_zone),
            parameters=emitted.parameters,
            scans=emitted.scans,
            ordered=bool(root.order),
            encoded=root.encode,
            stored=stored,
            first_jobs=None,
        )
