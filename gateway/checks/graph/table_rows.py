"""The rows that a valid graph gives one element's table."""

from __future__ import annotations

import ast
import datetime as dt
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.rules import ID_KEYS, key_text
from gateway.checks.graph.spec import ResolvedElement, ResolvedEntity, ResolvedGraph, properties_by_name
from gateway.checks.graph.spec_table import id_marker
from gateway.checks.graph.validation import StagedGraph
from gateway.core.text import sql_text


def table_rows(
    spec: ResolvedGraph,
    element: ResolvedElement,
    graph: StagedGraph,
    columns: dict[str, str],
    schema: pa.Schema,
    session_id: str | None,
) -> Iterator[pa.RecordBatch]:
    """`columns`, given with their value types, in the types of `schema`, and then each row's `ordinal` in the graph."""
    sources = _sources(spec, element, session_id)
    texts = [(column, sql) for column in columns for sql in sources.get(column, ())]
    selected = "".join(f", {sql} AS text{number}" for number, (_, sql) in enumerate(texts))
    for batch in graph.query(f"SELECT ordinal{selected} FROM {_relation(element)}"):
        ordinals = batch.column(0)
        arrays = []
        for (column, value_type), field in zip(columns.items(), schema, strict=False):
            given = [batch.column(index) for index, (name, _) in enumerate(texts, 1) if name == column]
            try:
                arrays.append(_column(given, len(batch), value_type, field.type))
            except _UnwritableError as error:
                row, reason = error.args
                raise GraphInputError(
                    f"Nothing was written: {element.section}[{ordinals[row]}], column {column}: {reason}"
                ) from None
        yield pa.record_batch([*arrays, ordinals], schema)


def _property_columns(element: ResolvedElement) -> dict[str, list[str]]:
    """The names that each column answers to."""
    names: dict[str, list[str]] = {}
    for name, prop in properties_by_name(element).items():
        names.setdefault(prop.column, []).append(name)
    return names


def _relation(element: ResolvedElement) -> str:
    """The element's nodes or edges, with the greatest and the least text given for each property column."""
    values = ""
    for number, names in enumerate(_property_columns(element).values()):
        text = f"CASE WHEN name IN ({', '.join(map(sql_text, names))}) AND kind <> 'null' THEN text END"
        values += f", max({text}) AS value{number}, min({text}) AS least{number}"
    name = sql_text(element.name)
    if isinstance(element, ResolvedEntity):
        rows, owner = f"SELECT * FROM nodes WHERE entity_name = {name}", "NOT of_edge"
    else:
        rows, owner = f"SELECT * FROM edges WHERE relationship_name = {name}", "of_edge"
    pivot = f"SELECT ordinal{values} FROM properties WHERE {owner} AND element = {name} GROUP BY ordinal"
    return f"({rows}) LEFT JOIN ({pivot}) USING (ordinal)"


def _sources(spec: ResolvedGraph, element: ResolvedElement, session_id: str | None) -> dict[str, list[str]]:
    """SQL for each column's text. Several must agree: a column may be bound, or a property given, more than once."""
    sources = {column: [f"value{number}"] for number, column in enumerate(_property_columns(element))}
    sessions = [*sources.get("session_id", ())]
    if isinstance(element, ResolvedEntity):
        ids = ["node_id"]
    else:
        ids = ["edge_id", "from_node_id"]
        sessions += sources.get(element.to_session_column or "", ())
        for endpoint in spec.endpoints(element):
            id_keys = ID_KEYS.replace("node_id", f"{endpoint.side}_node_id")
            for key in endpoint.keys:
                text = key_text(f"({id_keys})", sql_text(id_marker(key.id_name) or ""))
                sources.setdefault(key.edge_column, []).append(text)
    if session_id is not None:
        sessions.append(sql_text(session_id))
    sessions += (f"nullif(regexp_extract({each}, '^([^:]*):[^:]*:', 1), '')" for each in ids)
    if "session_id" not in sources or sources["session_id"] == sessions[:1]:
        sources["session_id"] = [f"coalesce({', '.join(sessions)})"]
    for number, column in enumerate(_property_columns(element)):
        sources[column].append(f"nullif(least{number}, value{number})")
    return sources


class _UnwritableError(Exception):
    """With the row and the reason."""


def _column(sources: list[pa.Array], length: int, value_type: str, type_: pa.DataType) -> pa.Array:
    sources = [source for source in sources if source.null_count < length]
    if len(sources) == 1 and type_ == pa.string():
        return sources[0]
    parse = _parser(value_type, type_)
    values: list[Any] = [None] * length
    for source in sources:
        for row, text in enumerate(source.to_pylist()):
            if text is None:
                continue
            try:
                value = parse(text)
            except (ValueError, ArithmeticError, SyntaxError) as error:
                raise _UnwritableError(row, f"{text!r} cannot be written: {error}") from None
            if values[row] not in (None, value):
                raise _UnwritableError(row, f"it is given both {values[row]!r} and {value!r}")
            values[row] = value
    return pa.array(values, type_)


def _parser(value_type: str, type_: pa.DataType) -> Callable[[str], Any]:
    if pa.types.is_decimal(type_):
        return lambda text: pa.scalar(_finite(Decimal(text)), type_).as_py()
    return _PARSERS.get(value_type, str)


def _finite(number: Decimal) -> Decimal:
    if not number.is_finite():
        raise ValueError("a NUMERIC column holds only finite numbers")
    return number


def _double(text: str) -> float:
    value = float(text)
    if math.isinf(value) and "inf" not in text.lower():
        raise ValueError("it is too large for FLOAT64")
    return value


def _exact_double(text: str) -> float:
    value = _double(text)
    if repr(value) != text and math.isfinite(value) and Decimal(repr(value)) != Decimal(text):
        raise ValueError("FLOAT64 would round it. Make the column NUMERIC or BIGNUMERIC")
    return value


def _timestamp(text: str) -> dt.datetime:
    value = dt.datetime.fromisoformat(text)
    return value.astimezone(dt.UTC) if value.tzinfo else value.replace(tzinfo=dt.UTC)


def _bytes(text: str) -> bytes:
    found = re.fullmatch(r"""(?:bytearray\()?(b'(?:[^'\\]|\\.)*+'|b"(?:[^"\\]|\\.)*+")\)?""", text)
    if not found:
        raise ValueError("bytes are written b'...'")
    return bytes(ast.literal_eval(found[1]))


_PARSERS: dict[str, Callable[[str], Any]] = {
    "int64": int,
    "double": _double,
    "numeric": _exact_double,
    "boolean": lambda text: text.lower() == "true",
    "date": dt.date.fromisoformat,
    "timestamp": _timestamp,
    "bytes": _bytes,
}
