"""Writes a user's macro out where it is called, as DuckDB's binder does."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import duckdb

from gateway.core.text import sql_name, sql_text
from gateway.sessions.catalog import Catalog
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.local import Local
from gateway.sessions.mentions import key_of
from gateway.sessions.syntax import Node, Path, become, children, kind_of, lowered, path_of, walk
from gateway.sessions.text import Text

_BUILT_IN = ("histogram", "histogram_values")
"""DuckDB's own table macros that read a table."""
_MACROS = """
SELECT database_name, schema_name, function_name, function_type = 'table_macro', parameters, parameter_types,
       macro_definition
FROM duckdb_functions() WHERE (NOT internal OR function_name LIKE 'histogram%')
    AND function_type IN ('macro', 'table_macro')
"""


class _Overload(NamedTuple):
    parameters: list[str]
    types: list[str | None]
    body: str


class Macros:
    """Those that one statement sees."""

    def __init__(self, local: Local, catalog: Catalog) -> None:
        self._local = local
        self._catalog = catalog
        self._all: dict[tuple[Path, bool], list[_Overload]] | None = None

    def expand(self, call: Node, home: Path | None, qualify: Callable[[Node], None], *, is_table: bool) -> Node | None:
        """The body with the call's arguments in it, or None if this is no macro of the user's."""
        written = path_of(call)
        if (
            key_of(written[-1]) not in self._catalog.mentions.defined
            and written[-1].lower() not in _BUILT_IN * is_table
        ):
            return None
        syntax, arguments = self._local.syntax, deepcopy(call.get("arguments") or [])
        path = self._find(written, home, is_table)
        if path is None and len(written) > 1 and (path := self._find(written[-1:], home, is_table)):
            arguments.insert(0, {"expression": syntax.expression(sql_name(*written[:-1]))})  # as in price.twice()
        if path is None:
            return None
        if kind_of(call) != "function" or call.get("filter") or call.get("distinct") or call["order_bys"].get("orders"):
            raise SessionRefusalError(f"On remote tables, the macro {path[-1]} takes no OVER, FILTER or ORDER BY.")
        overload, given = self._match(path, is_table, arguments)
        body = syntax.query(overload.body) if is_table else syntax.expression(overload.body)
        if not is_table and any(kind_of(node) in ("subquery", "lambda") for node in walk(body)):
            for argument in given.values():
                qualify(argument)  # or the body's own names would capture it
        for name, type_ in zip(overload.parameters, overload.types, strict=True):
            if type_:
                given[name.lower()] = {**syntax.expression(f"CAST(x AS {type_})"), "child": given[name.lower()]}
        self._substitute(body, given)
        return body

    def _find(self, path: Path, home: Path | None, is_table: bool) -> Path | None:
        if self._all is None:
            self._all = {}
            for row in self._local.rows(_MACROS):
                self._all.setdefault((lowered(row[:3]), row[3]), []).append(_Overload(*row[4:]))
        candidates = [*self._catalog.candidates(path, home), ("system", "main", *lowered(path))]
        return next((each for each in candidates if (each, is_table) in self._all), None)

    def _match(self, path: Path, is_table: bool, arguments: list[Node]) -> tuple[_Overload, dict[str, Node]]:
        assert self._all is not None
        unnamed = [{**each["expression"], "alias": ""} for each in arguments if not each.get("name")]
        named = {each["name"].lower(): {**each["expression"], "alias": ""} for each in arguments if each.get("name")}
        matches = []
        for overload, defaults in zip(self._all[path, is_table], self._defaults(path, is_table), strict=True):
            names = [name.lower() for name in overload.parameters]
            given = defaults | dict(zip(names, unnamed, strict=False)) | named
            if len(unnamed) <= len(names) and given.keys() == set(names):
                matches.append((overload, given))
        if len(matches) != 1:
            raise SessionRefusalError(
                f"On remote tables, overloads of the macro {path[-1]} must differ in more than types."
            )
        return matches[0]

    def _defaults(self, path: Path, is_table: bool) -> list[dict[str, Node]]:
        """The catalog omits them, but the error for a call that cannot match lists them."""
        try:
            self._local.columns(f"{'FROM' if is_table else 'SELECT'} {sql_name(*path)}(duckbq_no_such_parameter := 0)")
        except duckdb.BinderException as error:
            listed = str(error).partition("Candidate macros:")[2].rpartition("\n\nLINE")
        overloads = []
        for candidate in (listed[0] or listed[2]).split("\n\t")[1:]:
            text, defaults = Text(candidate[len(path[-1]) :]), {}
            for start, stop in text.split(1, text.closing(0)):
                if default := text.between(start, stop).partition(" := ")[2]:
                    defaults[text.name(start)[0][0].lower()] = self._local.syntax.expression(default)
            overloads.append(defaults)
        return overloads

    def _substitute(self, node: Node, given: dict[str, Node]) -> None:
        kind, syntax = kind_of(node), self._local.syntax
        if kind == "column_ref" and node["column_names"][0].lower() in given:
            value = deepcopy(given[node["column_names"][0].lower()])
            for field in node["column_names"][1:]:
                value, struct = syntax.expression(f"struct_extract(x, {sql_text(field)})"), value
                value["arguments"][0]["expression"] = struct
            become(node, value, "alias")
            return
        if kind == "lambda" and node.get("syntax_type") == "LAMBDA_KEYWORD":
            own = {each["column_names"][0].lower() for each in walk(node["lhs"]) if kind_of(each) == "column_ref"}
            self._substitute(node["expr"], {name: value for name, value in given.items() if name not in own})
            return
        if kind == "function" and len(path := path_of(node)) > 1 and path[0].lower() in given:
            arguments = [{"expression": syntax.expression(sql_name(*path[:-1]))}, *(node.get("arguments") or [])]
            become(node, {**syntax.expression(f"{sql_name(path[-1])}()"), "arguments": arguments}, "alias")
        for child in children(node):
            self._substitute(child, given)
