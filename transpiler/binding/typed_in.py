"""Parameters as they are typed on a command line, where 7203 may be a number or a ticker."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from transpiler.guard import tokens
from transpiler.ir.duckdb_sql import text_literal

_PARAMETER = re.compile(rb"\$(\w+)")
_ITEMS_TO_TRY = 20


def read_parameters(sql: str, texts: Mapping[str, str], plan: Callable[[str], str] | None = None) -> dict[str, Any]:
    """Each is JSON, or else text. `plan` gives a statement's `json_serialize_plan`, to see which numbers meet text.

    Those stay text: DuckDB would cast the column, so that 7203 matched '07203' and failed on 'ES'.
    """

    def casts_of_text(name: str, value: Any) -> float:
        found = json.loads(plan(_with_only(sql, name, value))) if plan else {"error": True}
        return math.inf if found["error"] else _casts_of_text(found)

    values = {}
    for name, text in texts.items():
        try:
            value, as_text = json.loads(text), json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        except ValueError:
            value = as_text = text
        as_text = text if isinstance(value, bool) else as_text
        is_text = value != as_text and casts_of_text(name, as_text) < casts_of_text(name, value)
        values[name] = as_text if is_text else value
    return values


def _with_only(sql: str, name: str, value: Any) -> str:
    """The other parameters become NULL, which suits any type."""
    encoded = sql.encode()
    for offset, _ in reversed(list(tokens(encoded))):
        if use := _PARAMETER.match(encoded, offset):
            literal = _literal(value) if use[1].decode().lower() == name.lower() else "NULL"
            encoded = b"%s %s %s" % (encoded[:offset], literal.encode(errors="replace"), encoded[use.end() :])
    return encoded.decode()


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value[:_ITEMS_TO_TRY]))}]"
    return text_literal(value) if isinstance(value, str) else "NULL" if isinstance(value, dict) else json.dumps(value)


def _casts_of_text(node: Any) -> int:
    """Of columns and of what is computed from them: a constant is meant to adapt."""
    if isinstance(node, list):
        return sum(map(_casts_of_text, node))
    if not isinstance(node, dict):
        return 0
    operand = node["children"][0] if (node.get("qname") or {}).get("path", [""])[-1] == "__cast" else {}
    is_column = operand.get("return_type", {}).get("id") == "VARCHAR"  # a constant has its type inside its value
    return int(is_column) + _casts_of_text(list(node.values()))
