"""The way one query takes: guard, bind, lower, write the plan, check it, emit."""

from __future__ import annotations

from contextlib import nullcontext
from itertools import islice

import pyarrow as pa
from msgspec import Struct, field

from transpiler.backend import check_and_emit
from transpiler.binding import nodes
from transpiler.binding.connection import Parameters, SealedConnection
from transpiler.binding.definitions import Definition, Definitions
from transpiler.binding.parameters import inline
from transpiler.binding.statement import Span, Statement, survey
from transpiler.catalog import Catalog, full_name, refuse_unsupported_columns
from transpiler.errors import TranspilationError
from transpiler.functions import FUNCTIONS
from transpiler.guard import read_only_statement
from transpiler.ir.duckdb_sql import Printer
from transpiler.ir.relations import Root
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.relations import RelationLowering
from transpiler.plan.write import Notes, write_plan
from transpiler.policy import Policy
from transpiler.query import Query
from transpiler.registry import find
from transpiler.types import to_arrow

_SUGGESTED_TABLES = 200
_CLOCKS = {name for name, function in FUNCTIONS.items() if function.reads_clock}


class Parsed(Struct, frozen=True):
    text: str
    statement: Statement
    definitions: list[Definition]
    functions: dict[str, Span | None]
    """Those of the statement's functions that are not the user's own macros."""


def parse(sql: str, connection: SealedConnection, definitions: Definitions) -> Parsed:
    text = read_only_statement(sql)
    statement = survey(connection.parse(text), definitions.macros)
    needed = definitions.absorb(statement, connection)
    for name, span in statement.functions.items():
        if name in definitions.macros or (name in FUNCTIONS and FUNCTIONS[name].macro):
            statement.constructs.setdefault("Macro", span)
    functions = {name: span for name, span in statement.functions.items() if name not in definitions.macros}
    return Parsed(text, statement, needed, functions)


class Compilation(Struct):
    connection: SealedConnection
    catalog: Catalog
    policy: Policy
    time_zone: str
    encode: bool
    places: dict[str, Span | None] = field(default_factory=dict)
    """Where each construct first stands, for a refusal that comes from the plan."""

    def run(self, parsed: Parsed, parameters: Parameters | None) -> Query:
        statement = parsed.statement
        self.places.update(statement.constructs | statement.functions)
        self.policy.check(statement.constructs)
        self._declare(parsed)
        bound, spans = inline(parsed.text, statement.parameters, parameters, self.connection)
        described = self._described(parsed.text, bound, parameters) if spans or parameters else None
        reads_clock = statement.names_clock or not _CLOCKS.isdisjoint(parsed.functions)
        expressions = ExpressionLowering(self.connection, self.time_zone, spans)
        lowering = RelationLowering(self.catalog, expressions, names_rowid=statement.names_rowid)
        with self.connection.one_instant() if reads_clock else nullcontext():
            top = self.connection.plan(bound)
            called = _called_by_name(parsed)
            root = lowering.root(top, described or self._names(top, parsed.text))
        if not spans:
            self.places.update({name: span for name, span in expressions.places.items() if not self.places.get(name)})

        notes = Notes(self.time_zone, self.encode, list(statement.constructs), [*called, *expressions.folded])
        plan = write_plan(root, notes)
        emitted = check_and_emit(plan, self.policy)
        refuse_unsupported_columns(emitted.scans, lowering.tables_read)
        local = _with_tiebreaks(emitted.root, lowering, statement) if lowering.calls.breaks_ties else parsed.text
        types = [to_arrow(column.type, self.time_zone) for column in root.columns]
        return Query(
            sql=emitted.sql,
            schema=pa.schema(list(map(pa.field, root.names, types))),
            plan=plan,
            duckdb_sql=local,
            parameters=emitted.parameters,
            scans=emitted.scans,
            ordered=bool(root.order),
            reads_clock=reads_clock,
            encoded=self.encode,
        )

    def _declare(self, parsed: Parsed) -> None:
        """Tables are created as queries name them. For a missing one others are, so that DuckDB can suggest a name."""
        for key in map(full_name, parsed.statement.tables):
            if key not in self.catalog:
                self.connection.forget(key)
            for each in [key] if key in self.catalog else islice(self.catalog, _SUGGESTED_TABLES):
                self.connection.declare(each, self.catalog[each].name, self.catalog[each].table.schema)
        for definition in parsed.definitions:
            self.connection.execute(definition.create())

    def _described(self, text: str, bound: str, parameters: Parameters | None) -> list[str]:
        """The names that DuckDB gives with the real parameters, whose literals must have meant the same."""
        real, inlined = self.connection.describe(text, parameters), self.connection.describe(bound, None)
        if [type_ for _, type_ in real] != [type_ for _, type_ in inlined]:
            raise TranspilationError("Parameter", "Its type is not clear here.", hint="cast it, as in $1::BIGINT")
        return [name for name, _ in real]

    def _names(self, top: nodes.Projection, text: str) -> list[str]:
        """The plan is a subquery's, whose second `a` is named `a_1`, while a result keeps both."""
        names = [expression.alias for expression in top.expressions]
        lowered = {name.lower() for name in names}
        if any(name[-1:].isdigit() and name.rpartition("_")[0] in lowered for name in lowered):
            return [name for name, _ in self.connection.describe(text, None)]
        return names


def _called_by_name(parsed: Parsed) -> list[str]:
    """Refuses unknown functions, which the binder may have folded. The parser also calls some for syntax, as for IN."""
    encoded = parsed.text.encode().lower()
    known = [(find(name), name.encode(), span) for name, span in parsed.functions.items()]
    return [function.name for function, name, span in known if span is None or encoded.startswith(name, span[0])]


def _with_tiebreaks(root: Root, lowering: RelationLowering, statement: Statement) -> str:
    """The parameters' values are in the plan already, but DuckDB insists on a place for each that the caller passes."""
    places = ", ".join(dict.fromkeys(f"${name}" for name, _ in statement.parameters))
    printer = Printer({path: entry.name for path, entry in lowering.tables_read.items()})
    return printer.query(root, [f"__parameters AS (SELECT {places})"] if places else [])
