"""The views and macros of a user's own DuckDB connection, as statements."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

import duckdb

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name

Definitions = Mapping[tuple[str, str], str]
"""Each CREATE statement, by its kind and name."""

# A temporary definition hides a lasting one, so it comes later.
_VISIBLE = "NOT internal AND schema_name = 'main' AND database_name IN (current_database(), 'temp')"
_VIEWS = f"SELECT view_name, sql FROM duckdb_views() WHERE {_VISIBLE} AND sql <> '' ORDER BY temporary, view_oid"
_MACROS = f"""
SELECT function_oid, function_name, function_type, macro_definition FROM duckdb_functions()
WHERE {_VISIBLE} AND function_type IN ('macro', 'table_macro') ORDER BY database_name = 'temp', function_oid
"""
_TEXT = r"'(?:[^']|'')*'"
_WHOLE_FILE_OR_FRAME = re.compile(
    rf"""CREATE\ VIEW\ (?:\w+|"[^"]+")\ AS\ SELECT\ \*\ FROM
    \ (?:(?:read_\w+|\w+_scan)\((?:{_TEXT}|list_value\(|\((?!SELECT)|[^'()]|\)(?=[,)]))*\)|["'][^"']+\.\w+["'])
    (?:\ AS\ \w+)?;""",
    re.VERBOSE,
)


def definitions_of(connection: duckdb.DuckDBPyConnection) -> Definitions:
    """A view that only names a file or a frame is left out: the target's table of that name takes its place."""
    definitions = {}
    for (_, name, kind), overloads in groupby(connection.execute(_MACROS).fetchall(), itemgetter(0, 1, 2)):
        table = "TABLE " if kind == "table_macro" else ""
        bodies = [f"{table}({body})" for *_, body in overloads]
        signatures = _signatures(connection, name, is_table=bool(table))
        if len(signatures) != len(bodies):
            raise BadInputError(f"like=: DuckDB does not show the parameters of the macro {name}.")
        variants = ", ".join(f"{signature} AS {body}" for signature, body in zip(signatures, bodies, strict=True))
        definitions[kind, name.lower()] = f"CREATE MACRO {sql_name(name)}{variants}"
    for name, statement in connection.execute(_VIEWS).fetchall():
        statement = re.sub("^CREATE TEMP ", "CREATE ", statement)
        definitions.pop(("view", name.lower()), None)
        if not _WHOLE_FILE_OR_FRAME.fullmatch(statement):
            definitions["view", name.lower()] = statement
    return definitions


def mentioned_in(sql: str, definitions: Definitions) -> list[str]:
    """The statements that a query may need, each after those that it may need itself."""
    unseen = dict(definitions)
    ordered = []

    def visit(text: str) -> None:
        text = text.lower().replace('""', '"')
        for key in definitions:
            if key in unseen and re.search(rf"(?<!\w){re.escape(key[1])}(?!\w)", text):
                statement = unseen.pop(key)
                visit(statement)
                ordered.append(statement)

    visit(sql)
    return ordered


def _signatures(connection: duckdb.DuckDBPyConnection, name: str, *, is_table: bool) -> list[str]:
    """The catalog omits parameters' defaults, but the error for a call that cannot match lists them."""
    try:
        connection.sql(f"{'FROM' if is_table else 'SELECT'} {sql_name(name)}(duckbq_no_such_parameter := 0)")
    except duckdb.BinderException as error:
        candidates = str(error).partition("Candidate macros:")[2].partition("\n\nLINE")[0]
        return [candidate.rstrip()[len(name) :] for candidate in candidates.split("\n\t")[1:]]
    return []
