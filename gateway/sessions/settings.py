"""DuckDB's settings that change answers. A query on remote tables follows each one, or is refused."""

from __future__ import annotations

import re
from typing import NamedTuple

from gateway.core.duckdb_settings import ANSWER_DEFAULTS
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.local import Local
from gateway.sessions.syntax import Node, Syntax, become, kind_of, walk

_SORTS_LISTS = re.compile(r"(list|array)_(reverse_)?(sort|grade_up)|grade_up")
_SETTINGS = "SELECT lower(name), coalesce(value, '') FROM duckdb_settings()"
_NULLS_FIRST = {
    "nulls_first": (True, True),
    "nulls_last": (False, False),
    **dict.fromkeys(("sqlite", "nulls_first_on_asc_last_on_desc"), (True, False)),
    **dict.fromkeys(("postgres", "nulls_last_on_asc_first_on_desc"), (False, True)),
}
"""When ascending, and when descending."""


class Followed(NamedTuple):
    time_zone: str
    order: str | None
    null_order: str | None
    integer_division: bool

    @classmethod
    def read(cls, local: Local) -> Followed:
        now = dict(local.rows(_SETTINGS))
        changed = {name: now[name] for name, usual in ANSWER_DEFAULTS.items() if now[name].lower() not in usual}
        order, null_order = changed.pop("default_order", None), changed.pop("default_null_order", None)
        followed = cls(now["timezone"], order, null_order, bool(changed.pop("integer_division", None)))
        for name, value in changed.items():
            raise SessionRefusalError(f"A query on remote tables cannot follow {name} = {value}. RESET {name} first.")
        return followed

    def spell_out(self, query: Node, syntax: Syntax) -> None:
        """Writes into the query what the settings imply."""
        reorders = self.order or self.null_order
        for node in walk(query) if reorders or self.integer_division else ():
            name = node.get("function_name", "").lower()
            if reorders and "null_order" in node:
                if node["type"] == "ORDER_DEFAULT":
                    node["type"] = "DESCENDING" if self.order else "ASCENDING"
                if node["null_order"] == "ORDER_DEFAULT":
                    first = _NULLS_FIRST[(self.null_order or "nulls_last").lower()][node["type"] == "DESCENDING"]
                    node["null_order"] = "NULLS FIRST" if first else "NULLS LAST"
            elif reorders and _SORTS_LISTS.fullmatch(name):
                raise SessionRefusalError(
                    f"On remote tables, {name} cannot follow default_order or default_null_order."
                )
            elif self.integer_division and name == "/" and kind_of(node) == "function":
                become(node, syntax.expression("a // b"), "arguments", "alias")
