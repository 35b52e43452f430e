"""The user's views and macros, created only when a query names them: an unused one may read files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct

from transpiler.binding.connection import SealedConnection
from transpiler.binding.growth import SIZED_BY_ARGUMENTS, Growth
from transpiler.binding.statement import Defined, Statement, survey
from transpiler.errors import TranspilationError
from transpiler.guard import tokens

_NAME = r'(?:"(?:[^"]|"")+"|\w+)'
_HEAD = re.compile(
    rf"\s*CREATE\s+(?:OR\s+REPLACE\s+)?(?:TEMP\w*\s+)?(VIEW|MACRO|FUNCTION)\s+(?:{_NAME}\.)*({_NAME})", re.I
)
_PARAMETER = re.compile(rf"\s*({_NAME})(?:.*?(?::=|\bDEFAULT\b)(.*))?", re.I | re.S)


class Definition(Struct, frozen=True):
    kind: str
    name: str
    rest: str
    """What follows the name: the column or parameter list, AS, and the body."""

    def create(self) -> str:
        return f"CREATE OR REPLACE {self.kind} {self.name} {self.rest}"

    @property
    def key(self) -> str:
        return _folded(self.name)

    def overloads(self) -> Iterator[tuple[dict[str, str | None], str]]:
        """Its parameters with their defaults, and its body as a query. A macro can have several."""
        encoded, depth, start, opened = self.rest.encode(), 0, None, 0
        parameters: dict[str, str | None] = {}
        prefix = "" if self.kind == "VIEW" else "SELECT "
        for offset, word in [*tokens(encoded), (len(encoded), b";")]:
            if prefix and start is None and (depth, word) in ((0, b"("), (1, b","), (1, b")")):
                if depth and (parameter := _PARAMETER.match(encoded[opened:offset].decode())):
                    parameters[_folded(parameter[1])] = parameter[2]
                opened = offset + 1
            depth += (word in b"([{") - (word in b")]}")
            if depth == 0 and word == b"AS" and start is None:
                start = offset + len(word)
            elif depth == 0 and start is not None and (word == b";" or (word == b"," and prefix)):
                body = encoded[start:offset].decode().strip()
                is_table = prefix and re.match(r"TABLE\b", body, re.I)
                yield parameters, body[len("TABLE") :] if is_table else prefix + body
                start, parameters = None, {}


def _folded(name: str) -> str:
    return (name[1:-1].replace('""', '"') if name.startswith('"') else name).lower()


class Definitions:
    def __init__(self, statements: Iterable[str]) -> None:
        self.views: dict[str, Definition] = {}
        self.macros: dict[str, Definition] = {}
        self._growths: dict[Definition, Growth] = {}
        for statement in statements:
            if not (head := _HEAD.match(statement)):
                raise ValueError(f"A definition is CREATE VIEW or CREATE MACRO, not {statement[:60]!r}")
            definition = Definition(head[1].upper(), head[2], statement[head.end() :])
            (self.views if definition.kind == "VIEW" else self.macros)[definition.key] = definition

    def measuring(self, connection: SealedConnection) -> Defined:
        return partial(self._growth, connection)

    def _growth(self, connection: SealedConnection, kind: str, name: str) -> Growth | None:
        definition = (self.views if kind == "view" else self.macros).get(name)
        if definition and definition not in self._growths:
            self._growths[definition] = Growth()  # for one that names itself
            try:
                bodies, doubled = (self._surveyed(definition, connection, size) for size in (1, 2))
            finally:
                del self._growths[definition]
            size, larger = (max((body.size for body in each), default=1) for each in (bodies, doubled))
            columns = max((body.columns for body in bodies), default=1)
            self._growths[definition] = Growth(size, max(larger - size, 1), columns)
        return self._growths[definition] if definition else None

    def absorb(self, statement: Statement, connection: SealedConnection) -> list[Definition]:
        """Adds to `statement` what its views and macros hold. Returns them, each after those that it needs."""
        if not (self.views or self.macros):
            return []
        needed: list[Definition] = []
        seen: set[Definition] = set()

        def visit(user: Statement) -> None:
            for definition in list(self._named_in(user)):
                if definition not in seen:
                    seen.add(definition)
                    for body in self._surveyed(definition, connection):
                        visit(body)
                        statement.constructs = dict.fromkeys(body.constructs) | statement.constructs
                        statement.functions = dict.fromkeys(body.functions) | statement.functions
                        statement.tables = dict.fromkeys(body.tables) | statement.tables
                        statement.names_clock |= body.names_clock
                        statement.names_rowid |= body.names_rowid
                        statement.sizes_constants |= body.sizes_constants or (
                            definition.kind != "VIEW" and not SIZED_BY_ARGUMENTS.keys().isdisjoint(body.functions)
                        )
                        statement.untranslatable = statement.untranslatable or body.untranslatable
                    needed.append(definition)

        visit(statement)
        statement.tables = {name: span for name, span in statement.tables.items() if not self._view(name)}
        return needed

    def _surveyed(
        self, definition: Definition, connection: SealedConnection, argument_size: int = 1
    ) -> list[Statement]:
        try:
            bodies = [
                survey(connection.parse(body), self.measuring(connection), argument_size)
                for _, body in definition.overloads()
            ]
        except TranspilationError as error:
            _place_in(definition, error)
            raise
        for body in bodies:
            if body.untranslatable:
                _place_in(definition, body.untranslatable)
        return bodies

    def _view(self, name: tuple[str, ...]) -> Definition | None:
        return self.views.get(name[0].lower()) if len(name) == 1 else None

    def _named_in(self, statement: Statement) -> Iterator[Definition]:
        yield from filter(None, map(self._view, statement.tables))
        yield from filter(None, map(self.macros.get, statement.functions))


def _place_in(definition: Definition, error: TranspilationError) -> None:
    error.span = None  # it is no place in the query
    error.add_note(f"In the {definition.kind.lower()} {definition.name}.")
