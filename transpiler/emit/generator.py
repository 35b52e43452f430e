"""Prints the sqlglot trees that the emitter builds, in which every function and type is already chosen.

sqlglot's own generators would translate them again, and its compiled build allows no subclass that does not.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from sqlglot import exp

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


Words = exp.RawString
"""Keywords and nodes in a row, for syntax that sqlglot has no neutral node for."""

_CLAUSES = (
    ("where", "WHERE"),
    ("group", "GROUP BY"),
    ("having", "HAVING"),
    ("qualify", "QUALIFY"),
    ("order", "ORDER BY"),
    ("limit", "LIMIT"),
    ("offset", "OFFSET"),
)
_OPERATORS = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/",
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "^",
    exp.BitwiseLeftShift: "<<", exp.BitwiseRightShift: ">>",
}  # fmt: skip
_Args = dict[str, Any]
_E = TypeVar("_E", bound=exp.Expr)


def make(kind: type[_E], /, **args: object) -> _E:
    """A node that is not its parts' parent: they are shared, and a tree without cycles is freed at once."""
    node = kind()
    node.args = args
    return node


def generate(query: exp.Expr, line: str = "\n") -> str:
    """A clause to a line. A subquery in an expression has one line, or the text would grow faster than the query."""
    if type(query) is exp.Subquery:
        return _enclosed(query.args["this"], line)
    text = _select(query.args, line) if type(query) is exp.Select else _set_operation(query, line)
    if not (with_ := query.args.get("with_")):
        return text
    ctes = [f"{cte.args['alias'].args['this']} AS {_enclosed(cte.args['this'], line)}" for cte in with_.expressions]
    return f"WITH {'RECURSIVE ' * bool(with_.args['recursive'])}{', '.join(ctes)}{line}{text}"


def _enclosed(query: exp.Expr, line: str) -> str:
    text = generate(query, line)
    return f"({text})" if line == " " else "(\n  " + text.replace("\n", "\n  ") + "\n)"


def _set_operation(node: exp.Expr, line: str) -> str:
    """A long chain leans left, and is printed without recursion."""
    parts: list[str] = []
    while isinstance(node, exp.SetOperation):
        keywords = f"{node.key.upper()} {'DISTINCT' if node.args['distinct'] else 'ALL'}"
        parts += generate(node.args["expression"], line), keywords
        node = node.args["this"]
    return line.join([generate(node, line), *reversed(parts)])


def _select(args: _Args, line: str) -> str:
    item = "\n  " if line != " " and len(args["expressions"]) > 1 else " "
    text = f"SELECT{' DISTINCT' * ('distinct' in args)}{item}{_each(args['expressions'], ',' + item)}"
    if source := args.get("from_"):
        text += f"{line}FROM {_source(source.args['this'], line)}"
    for join in args["joins"]:
        kind, condition = join.args.get("side") or join.args.get("kind"), join.args.get("on")
        text += f"{line}{f'{kind} ' * bool(kind)}JOIN {_source(join.args['this'], line)}"
        text += f" ON {_text(condition)}" if condition else ""
    for name, keyword in _CLAUSES:
        if clause := args.get(name):
            text += f"{line}{keyword} {_each(clause.args.get('expressions') or clause.args.values())}"
    return text


def _source(node: exp.Expr, line: str) -> str:
    if type(node) is exp.Alias:
        return f"{_source(node.args['this'], line)} AS {node.args['alias']}"
    return generate(node, line) if type(node) is exp.Subquery else _text(node)


def _text(node: exp.Expr) -> str:
    printer = _EXPRESSIONS.get(type(node))
    return printer(node.args) if printer else generate(node, " ")


def _each(nodes: Any, separator: str = ", ") -> str:
    return separator.join(map(_text, nodes))


def _infix(operator: str) -> Callable[[_Args], str]:
    return lambda args: f"{_text(args['this'])} {operator} {_text(args['expression'])}"


def _ordered(args: _Args) -> str:
    """States the NULL order only where it is not BigQuery's own, in which NULL is smallest."""
    descending, nulls_first = bool(args["desc"]), bool(args["nulls_first"])
    nulls = "" if descending != nulls_first else " NULLS FIRST" if nulls_first else " NULLS LAST"
    return f"{_text(args['this'])}{' DESC' * descending}{nulls}"


_EXPRESSIONS: dict[type[exp.Expr], Callable[[_Args], str]] = {
    Words: lambda args: "".join([part if type(part) is str else _text(part) for part in args["expressions"]]),
    exp.Var: lambda args: args["this"],
    exp.Column: lambda args: f"{args['table']}.{args['this']}" if args.get("table") else args["this"],
    exp.Anonymous: lambda args: f"{args['this']}({_each(args['expressions'])})",
    exp.Tuple: lambda args: f"({_each(args['expressions'])})",
    exp.Alias: lambda args: f"{_text(args['this'])} AS {args['alias']}",
    exp.Paren: lambda args: f"({_text(args['this'])})",
    exp.Neg: lambda args: f"-{_text(args['this'])}",
    exp.Not: lambda args: f"NOT {_text(args['this'])}",
    exp.Ordered: _ordered,
    **{kind: _infix(operator) for kind, operator in _OPERATORS.items()},
}
