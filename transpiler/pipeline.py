"""The way one query takes: guard, bind, lower, Substrait, policy, passes, jobs, emit."""

from __future__ import annotations

from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace

from msgspec import Struct, field
from substrait.plan_pb2 import Plan

from transpiler import limits, passes
from transpiler.binding.binder import Parsed, bind, declare
from transpiler.binding.connection import Parameters, SealedConnection
from transpiler.binding.statement import Span
from transpiler.catalog import Catalog, refuse_unsupported_columns
from transpiler.emit.result import Emitted, emit_query
from transpiler.ir.duckdb_sql import Printer
from transpiler.ir.hazards import DRAW
from transpiler.ir.relations import Read, Root
from transpiler.jobs import FirstJobs
from transpiler.jobs.storing import storable
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.relations import RelationLowering
from transpiler.passes.bounds import add_bounds
from transpiler.plan.read import read_plan
from transpiler.plan.write import Notes, write_plan
from transpiler.policy import FOR_PARTS, Policy
from transpiler.query import Query
from transpiler.types import arrow_schema


class Compilation(Struct):
    connection: SealedConnection
    catalog: Catalog
    policy: Policy
    time_zone: str
    encode: bool
    store: bool
    places: dict[str, Span | None] = field(default_factory=dict)
    """Where each construct first stands, for a refusal that comes from the plan."""

    def run(self, parsed: Parsed, parameters: Parameters | None) -> Query:
        """`parsed` has passed the guard."""
        statement = parsed.statement
        if statement.untranslatable:
            raise deepcopy(statement.untranslatable)  # the statement is cached, and an error gains notes
        self.places.update(statement.constructs | statement.functions)
        self.policy.check(statement.constructs)
        declare(parsed, self.catalog, self.connection)
        with self.connection.one_instant() if parsed.reads_clock else nullcontext():
            bound = bind(parsed, parameters, self.connection)
            called = parsed.called_by_name(draws := DRAW in self.policy.functions)
            expressions = ExpressionLowering(self.connection, self.time_zone, bound.parameters)
            lowering = RelationLowering(self.catalog, expressions, names_rowid=statement.names_rowid, draws=draws)
            lowered = lowering.root(bound.top, bound.names)
        if not bound.parameters:
            self.places.update({name: span for name, span in expressions.places.items() if not self.places.get(name)})
        lowered, stored = storable(lowered, lowering.tiebreak) if self.store else (lowered, None)
        notes = Notes(self.time_zone, self.encode, list(statement.constructs), [*called, *expressions.folded])
        plan = write_plan(lowered, notes)

        plain = checked(plan, self.policy)
        root = passes.run(passes.OPTIMIZE, plain)
        emitted = to_googlesql(root)

        refuse_unsupported_columns(emitted.scans, lowering.tables_read)
        hides = any(
            table.hidden for table in (stored, *(entry.table for entry in lowering.tables_read.values())) if table
        )
        follows_declarations = lowering.ties.follows_declarations or hides
        query = Query(
            sql=emitted.sql,
            schema=arrow_schema(root.names, [column.type for column in root.columns], self.time_zone),
            plan=plan,
            duckdb_sql=_with_tiebreaks(_unbounded(plain, root), lowering, parsed)
            if follows_declarations
            else parsed.text,
            parameters=emitted.parameters,
            scans=emitted.scans,
            ordered=bool(root.order),
            ties=tuple(lowering.ties.open),
            reads_clock=parsed.reads_clock,
            encoded=self.encode,
            time_zone=self.time_zone,
            stored=stored,
        )
        # The parts of a split may have to be printed again, to read their tables as of one instant.
        first_jobs = (FirstJobs if self.policy is FOR_PARTS else FirstJobs.of)(query, root, emitted.root)
        return replace(query, first_jobs=first_jobs) if first_jobs else query


def checked(plan: Plan, policy: Policy) -> Root:
    """The policy and all that follows see nothing but the Substrait plan."""
    root, notes = read_plan(plan)
    policy.check(notes.constructs, notes.functions)
    if root.shared and root.steps() > limits.STEPS:
        raise limits.too_large(f"{limits.STEPS:,} steps, since BigQuery runs a CTE again for each reference")
    return root


def to_googlesql(root: Root) -> Emitted:
    """The rest of the way, for any plan: optimized or not, a whole query or a part of one."""
    return emit_query(passes.run(passes.LEGALIZE, root))


def _unbounded(plain: Root, optimized: Root) -> Root:
    """Bounds hold for the values that BigQuery has. A local table may have nanoseconds and infinite dates."""
    if not any(isinstance(node, Read) and node.ranges is not None for node in optimized.nodes):
        return optimized
    return passes.run((each for each in passes.OPTIMIZE if each is not add_bounds), plain)


def _with_tiebreaks(root: Root, lowering: RelationLowering, parsed: Parsed) -> str:
    """The parameters' values are in the plan already, but DuckDB insists on a place for each that the caller passes."""
    places = ", ".join(dict.fromkeys(f"${name}" for name, _ in parsed.statement.parameters))
    printer = Printer({path: entry.name for path, entry in lowering.tables_read.items()})
    return printer.query(passes.run(passes.LOCALLY, root), [f"__parameters AS (SELECT {places})"] if places else [])
