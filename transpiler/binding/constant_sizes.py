"""Nothing stops DuckDB while it fills one value, so the size of a constant like repeat('x', n) is asked for first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from transpiler import limits
from transpiler.binding.connection import SealedConnection, too_many_constants
from transpiler.binding.definitions import Definition
from transpiler.binding.growth import SIZED_BY_ARGUMENTS
from transpiler.deadline import check_time
from transpiler.errors import InvalidQueryError
from transpiler.hybrid import syntax
from transpiler.hybrid.syntax import Node


class _Scope(NamedTuple):
    values: Mapping[str, Node] = {}
    """What each alias or macro parameter stands for."""
    loops: tuple[tuple[Node, Node], ...] = ()
    """Each enclosing lambda with its constant list, innermost first."""
    within: frozenset[Definition] = frozenset()

    def resolved(self, expression: Node) -> Node:
        def rule(node: Node) -> Node | None:
            if node.get("class") == "LAMBDA":
                return {**node, "expr": self.inside(node).resolved(node["expr"])}
            name = [part.lower() for part in syntax.column_name(node)]
            return self.values.get(name[-1]) if name and name[:-1] in ([], ["alias"]) else None

        return syntax.rewrite(expression, rule)  # type: ignore[no-any-return]

    def inside(self, function: Node) -> _Scope:
        own = _names(function["lhs"])
        return self._replace(values={name: value for name, value in self.values.items() if name not in own})

    def is_constant(self, expression: Node) -> bool:
        nodes = [*syntax.walk(expression), *(function for function, _ in self.loops)]
        return _names(expression) <= _names([node["lhs"] for node in nodes if node.get("class") == "LAMBDA"])


def _names(tree: Any) -> set[str]:
    return {name[0].lower() for name in map(syntax.column_name, syntax.walk(tree)) if name}


def check_constant_sizes(sql: str, definitions: Iterable[Definition], connection: SealedConnection) -> None:
    _Checker(definitions, connection).visit(syntax.parse(sql, connection), _Scope())


class _Checker:
    """Visits an argument before what it is given to, so that it only evaluates what it has found to be small."""

    def __init__(self, definitions: Iterable[Definition], connection: SealedConnection) -> None:
        self._definitions = {(each.kind == "VIEW", each.key): each for each in definitions}
        self._connection = connection
        self._parse = cache(lambda sql: syntax.parse(sql, connection))

    def visit(self, node: Any, scope: _Scope, *, gives_rows: bool = False) -> None:
        if isinstance(node, list):
            for item in node:
                self.visit(item, scope)
        elif isinstance(node, dict) and node.get("class") != "CONSTANT":
            scope = self._select_list(node.get("select_list", ()), scope)
            for key, child in node.items():
                if key == "arguments":
                    self._arguments(syntax.arguments(node), scope)
                elif key != "select_list":
                    self.visit(child, scope, gives_rows=key == "function")
            name, table = syntax.function_name(node), syntax.table_name(node)
            if definition := self._definitions.get((bool(table), table[-1].lower() if table else name)):
                self._expand(definition, node, scope)
            elif name in SIZED_BY_ARGUMENTS and not gives_rows:
                self._measure(name, list(map(scope.resolved, syntax.arguments(node))), scope)

    def _select_list(self, items: Iterable[Node], scope: _Scope) -> _Scope:
        for item in items:
            self.visit(item, scope)
            if item.get("alias") and scope.is_constant(value := scope.resolved(item)):
                scope = scope._replace(values={item["alias"].lower(): value, **scope.values})
        return scope

    def _arguments(self, arguments: list[Node], scope: _Scope) -> None:
        for index, argument in enumerate(arguments):
            inner = scope
            if index and argument.get("class") == "LAMBDA":
                inner = scope.inside(argument)
                if scope.is_constant(items := scope.resolved(arguments[0])):
                    inner = inner._replace(loops=((argument, items), *scope.loops))
            self.visit(argument, inner)

    def _expand(self, definition: Definition, call: Node, scope: _Scope) -> None:
        check_time()
        for parameters, body in () if definition in scope.within else definition.overloads():
            values = {name: self._expression(default) for name, default in parameters.items() if default}
            self.visit(list(values.values()), _Scope(within=scope.within | {definition}))
            for name, argument in zip(parameters, call.get("arguments", ()), strict=False):
                values[(argument.get("name") or name).lower()] = scope.resolved(argument["expression"])
            self.visit(self._parse(body), _Scope(values, scope.loops, scope.within | {definition}))

    def _measure(self, name: str, arguments: list[Node], scope: _Scope) -> None:
        if not all(map(scope.is_constant, arguments)):
            return
        most, forms = SIZED_BY_ARGUMENTS[name]
        given = _Scope(dict(zip("abc", arguments, strict=False)))
        for form in forms:
            if not _names(size := self._expression(f"({form})::DOUBLE")) <= given.values.keys():
                continue
            sizes = [_over(scope.loops, given.resolved(size), each) for each in ("max", "sum")]
            query = syntax.spell({**self._parse("SELECT 1"), "select_list": sizes}, self._connection)
            try:
                ((largest, total),) = self._connection.execute(query)
            except InvalidQueryError:
                continue
            if (largest or 0) > most or (total or 0) > limits.CONSTANT_BYTES:
                raise too_many_constants()
            return

    def _expression(self, sql: str) -> Node:
        return self._parse(f"SELECT {sql}")["select_list"][0]  # type: ignore[no-any-return]


def _over(loops: Iterable[tuple[Node, Node]], size: Node, aggregate: str) -> Node:
    """The aggregate of `size` over every turn of the lambdas."""
    for function, items in loops:
        sizes = syntax.call("list_transform", items, {**function, "expr": size})
        size = syntax.call("list_aggregate", sizes, syntax.constant("STRING", aggregate))
    return size
