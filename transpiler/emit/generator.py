"""sqlglot's plain generator, with none of its translations: every function and type here is already chosen."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.generator import Generator

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# https://cloud.google.com/bigquery/docs/reference/standard-sql/lexical#reserved_keywords, and words that read as syntax
_RESERVED = frozenset(
    """ALL AND ANY ARRAY AS ASC ASSERT_ROWS_MODIFIED AT BETWEEN BY CASE CAST COLLATE CONTAINS CREATE CROSS CUBE CURRENT
    DEFAULT DEFINE DESC DISTINCT ELSE END ENUM ESCAPE EXCEPT EXCLUDE EXISTS EXTRACT FALSE FETCH FOLLOWING FOR FROM FULL
    GRAPH_TABLE GROUP GROUPING GROUPS HASH HAVING IF IGNORE IN INNER INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE
    LIMIT LOOKUP MATCH_RECOGNIZE MERGE NATURAL NEW NO NOT NULL NULLS OF ON OR ORDER OUTER OVER PARTITION PRECEDING PROTO
    QUALIFY RANGE RECURSIVE RESPECT RIGHT ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TREAT TRUE UNBOUNDED
    UNION UNNEST USING WHEN WHERE WINDOW WITH WITHIN OFFSET PIVOT UNPIVOT SAFE_CAST CURRENT_DATE CURRENT_TIME
    CURRENT_TIMESTAMP CURRENT_DATETIME""".split()  # noqa: SIM905
)
_NAMED_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def quote(text: str, mark: str) -> str:
    """A string literal or an identifier on one line, whatever the text holds."""
    if not text.isprintable() or "\\" in text:
        text = "".join(_NAMED_ESCAPES.get(char) or (char if char.isprintable() else _escape(char)) for char in text)
    return mark + text.replace(mark, "\\" + mark) + mark


def _escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) < 0x10000 else f"\\U{ord(char):08x}"


@lru_cache(maxsize=4096)
def identifier(name: str) -> str:
    return name if _PLAIN.fullmatch(name) and name.upper() not in _RESERVED else quote(name, "`")


class Words(exp.Expression):
    """Keywords and nodes in a row, for syntax that sqlglot has no neutral node for."""

    arg_types = {"expressions": True}  # noqa: RUF012
    is_primitive = True  # its parts are shared with other nodes, so they get no parent


class OneLine(exp.Expression):
    """A subquery inside an expression: indenting these would make the text grow faster than the query."""


_DIALECT = Dialect()
_CLAUSES = (
    ("where", "WHERE"),
    ("group", "GROUP BY"),
    ("having", "HAVING"),
    ("qualify", "QUALIFY"),
    ("order", "ORDER BY"),
    ("limit", "LIMIT"),
    ("offset", "OFFSET"),
)


class GoogleSql(Generator):
    TRANSFORMS = {  # noqa: RUF012
        Words: lambda self, node: "".join([p if type(p) is str else self.sql(p) for p in node.args["expressions"]]),
        OneLine: lambda self, node: self.on_one_line(node.this),
        exp.Union: Generator.set_operations,
        exp.Except: Generator.set_operations,
        exp.Intersect: Generator.set_operations,
    }

    def __init__(self) -> None:
        super().__init__(
            dialect=_DIALECT, pretty=True, normalize_functions=False, comments=False, max_text_width=1 << 30
        )

    def on_one_line(self, node: exp.Expr) -> str:
        pretty, self.pretty = self.pretty, False
        text = self.sql(node)
        self.pretty = pretty
        return text

    def select_sql(self, node: exp.Select) -> str:
        """A clause to a line. sqlglot's own method asks for some sixty clauses that we never use."""
        args, line = node.args, "\n" if self.pretty else " "
        item = "\n  " if self.pretty and len(args["expressions"]) > 1 else " "
        text = f"SELECT{' DISTINCT' * ('distinct' in args)}{item}"
        text += f",{item}".join([self.sql(each) for each in args["expressions"]])
        if source := args.get("from_"):
            text += f"{line}FROM {self.sql(source.args['this'])}"
        for join in args["joins"]:
            kind, condition = join.args.get("side") or join.args.get("kind"), join.args.get("on")
            text += f"{line}{f'{kind} ' * bool(kind)}JOIN {self.sql(join.args['this'])}"
            text += f" ON {self.sql(condition)}" if condition else ""
        for name, keyword in _CLAUSES:
            if clause := args.get(name):
                parts = clause.args.get("expressions") or clause.args.values()
                text += f"{line}{keyword} {', '.join([self.sql(part) for part in parts])}"
        return self.prepend_ctes(node, text) if "with_" in args else text

    def binary(self, node: exp.Binary, op: str) -> str:
        return f"{self.sql(node.args['this'])} {op} {self.sql(node.args['expression'])}"

    def div_sql(self, node: exp.Div) -> str:
        return self.binary(node, "/")

    def set_operation(self, node: exp.SetOperation) -> str:
        return f"{node.key.upper()} {'DISTINCT' if node.args['distinct'] else 'ALL'}"

    def anonymous_sql(self, node: exp.Anonymous) -> str:
        return f"{node.args['this']}({', '.join([self.sql(arg) for arg in node.args['expressions']])})"

    def column_sql(self, node: exp.Column) -> str:
        table: str | None = node.args.get("table")
        name: str = node.args["this"]
        return f"{table}.{name}" if table else name

    def var_sql(self, node: exp.Var) -> Any:
        return node.args["this"]

    def alias_sql(self, node: exp.Alias) -> str:
        return f"{self.sql(node.args['this'])} AS {node.args['alias']}"

    def paren_sql(self, node: exp.Paren) -> str:
        return f"({self.sql(node.args['this'])})"

    def ordered_sql(self, node: exp.Ordered) -> str:
        """States the NULL order only where it is not BigQuery's own, in which NULL is smallest."""
        descending, nulls_first = bool(node.args["desc"]), bool(node.args["nulls_first"])
        nulls = "" if descending != nulls_first else " NULLS FIRST" if nulls_first else " NULLS LAST"
        return f"{self.sql(node.args['this'])}{' DESC' * descending}{nulls}"


def generate(tree: exp.Expr) -> str:
    return GoogleSql().sql(tree).strip()
