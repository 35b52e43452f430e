"""Has DuckDB parse a query, and readies it for binding: its tables declared, its parameters written in."""

from __future__ import annotations

from itertools import islice

from msgspec import Struct

from transpiler.binding import nodes
from transpiler.binding.connection import Parameters, SealedConnection
from transpiler.binding.constant_sizes import check_constant_sizes
from transpiler.binding.definitions import Definition, Definitions
from transpiler.binding.growth import stays_small
from transpiler.binding.parameters import inline
from transpiler.binding.statement import Span, Statement, survey
from transpiler.catalog import Catalog, full_name
from transpiler.errors import TranspilationError
from transpiler.functions import FUNCTIONS
from transpiler.guard import read_only_statement
from transpiler.ir.hazards import DRAW
from transpiler.registry import find

_SUGGESTED_TABLES = 200
_CLOCKS = {name for name, function in FUNCTIONS.items() if function.reads_clock}


class Parsed(Struct, frozen=True):
    text: str
    statement: Statement
    definitions: list[Definition]
    functions: dict[str, Span | None]
    """Those of the statement's functions that are not the user's own macros."""

    @property
    def reads_clock(self) -> bool:
        return self.statement.names_clock or not _CLOCKS.isdisjoint(self.functions)

    def called_by_name(self, draws: bool) -> list[str]:
        """Refuses unknown functions, which the binder may have folded. The parser calls some for syntax, as for IN."""
        encoded = self.text.encode().lower()
        known = [
            (find(name), name.encode(), span) for name, span in self.functions.items() if not (draws and name == DRAW)
        ]
        return [function.name for function, name, span in known if span is None or encoded.startswith(name, span[0])]


class Bound(Struct, frozen=True):
    top: nodes.Projection
    names: list[str]
    parameters: list[tuple[range, str]]
    """The plan locations that each parameter's literal takes."""


def parse(sql: str, connection: SealedConnection, definitions: Definitions) -> Parsed:
    text = read_only_statement(sql)
    then_plan = stays_small(text) and not (definitions.macros or definitions.views)
    statement = survey(connection.parse(text, then_plan=then_plan), definitions.measuring(connection))
    needed = definitions.absorb(statement, connection)
    for name, span in statement.functions.items():
        if name in definitions.macros or (name in FUNCTIONS and FUNCTIONS[name].macro):
            statement.constructs.setdefault("Macro", span)
    functions = {name: span for name, span in statement.functions.items() if name not in definitions.macros}
    return Parsed(text, statement, needed, functions)


def declare(parsed: Parsed, catalog: Catalog, connection: SealedConnection) -> None:
    """Tables are created as queries name them. For a missing one others are, so that DuckDB can suggest a name."""
    named = dict.fromkeys(map(full_name, parsed.statement.tables))
    connection.make_room(named)
    for key in named:
        if key not in catalog:
            connection.forget(key)
        for each in [key] if key in catalog else islice(catalog, _SUGGESTED_TABLES):
            connection.declare(each, catalog[each].name, catalog[each].table)
    for definition in parsed.definitions:
        connection.execute(definition.create())


def bind(parsed: Parsed, parameters: Parameters | None, connection: SealedConnection) -> Bound:
    text, places = inline(parsed.text, parsed.statement.parameters, parameters, connection)
    if parsed.statement.sizes_constants:
        check_constant_sizes(text, parsed.definitions, connection)
    described = _described(parsed.text, text, parameters, connection) if places or parameters else None
    try:
        top = connection.plan(text)
    except TranspilationError as error:
        if error.construct == "UnknownPlanNode":  # a function that is refused by name explains it better
            parsed.called_by_name(draws=True)
        raise
    return Bound(top, described or _names(top, parsed.text, connection), places)


def _described(text: str, inlined: str, parameters: Parameters | None, connection: SealedConnection) -> list[str]:
    """The names that DuckDB gives with the real parameters, whose literals must have meant the same."""
    real, written = connection.describe(text, parameters), connection.describe(inlined, None)
    if [type_ for _, type_ in real] != [type_ for _, type_ in written]:
        raise TranspilationError("Parameter", "Its type is not clear here.", hint="cast it, as in $1::BIGINT")
    return [name for name, _ in real]


def _names(top: nodes.Projection, text: str, connection: SealedConnection) -> list[str]:
    """The plan is a subquery's, whose second `a` is named `a_1`, while a result keeps both."""
    names = [expression.alias for expression in top.expressions]
    lowered = {name.lower() for name in names}
    if any(name[-1:].isdigit() and name.rpartition("_")[0] in lowered for name in lowered):
        return [name for name, _ in connection.describe(text, None)]
    return names
