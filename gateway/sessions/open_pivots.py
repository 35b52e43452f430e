"""For `query` under the hybrid policy: a PIVOT with no IN list, whose columns first jobs find."""

from __future__ import annotations

from typing import Unpack

from gateway.connection.connection import Connection, Options
from gateway.connection.result import Result
from gateway.connection.tables import plain
from gateway.engines.base import Parameters
from gateway.io.database import converter
from gateway.sessions.local import values_for
from gateway.sessions.pivots import with_values
from gateway.sessions.syntax import Node, Syntax


def query_with_open_pivots(
    connection: Connection, sql: str, parameters: Parameters, **given: Unpack[Options]
) -> Result:
    options: Options = {**given, "jobs": connection.jobs(**given)}
    with converter("UTC") as parser:
        syntax = Syntax(parser)

        def fetch(query: Node) -> list[str]:
            with connection.query(syntax.sql(query), values_for(query, plain(parameters)), **options) as found:
                return [label for (label,) in found.rows()]

        listed = with_values(sql, syntax, syntax.query, fetch)
    return connection.query(listed, parameters, **options)
