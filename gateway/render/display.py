"""Rows, costs and refusals as text and HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from html import escape
from numbers import Number
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from gateway.core.text import for_terminal, shorten

if TYPE_CHECKING:
    import pyarrow as pa

    from transpiler import TranspilationError

_CELL_WIDTH = 200
_CODE_STYLE = "white-space:pre-wrap;margin:.4em 0;font-family:monospace"


def cell_value(cell: pa.Scalar) -> Any:
    """A Python value, or text for what Python's types cannot hold or show badly."""
    import pyarrow as pa

    if cell.is_valid and pa.types.is_interval(cell.type):
        months, days, nanoseconds = cell.as_py()
        parts = ((months, "months"), (days, "days"), (nanoseconds / 1e9, "seconds"))
        return " ".join(f"{amount:.15g} {unit}" for amount, unit in parts if amount) or "0 seconds"
    try:
        if cell.is_valid and pa.types.is_timestamp(cell.type):
            return _timestamp_text(cell.value, cell.type.unit, cell.type.tz)
        return cell.as_py()
    except (OverflowError, ValueError):  # far dates, and nanoseconds without pandas
        if isinstance(cell, pa.StructScalar):
            return {name: cell_value(member) for name, member in cell.items()}
        if isinstance(cell, pa.ListScalar):
            return list(map(cell_value, cell.values))
        if cell.type == pa.time64("ns") and cell.value < 86_400 * 10**9:
            return _timestamp_text(cell.value, "ns", None)[11:]
        if pa.types.is_duration(cell.type):
            return f"{cell.value} {cell.type.unit}"
        return f"<{cell.type} out of Python's range>"


def _timestamp_text(ticks: int, unit: str, zone: str | None) -> str:
    """Arrow's own conversion imports pandas, which takes longer than most queries."""
    digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[unit]
    seconds, fraction = divmod(ticks, 10**digits)
    moment = datetime(1970, 1, 1, tzinfo=UTC if zone else None) + timedelta(seconds=seconds)
    text = str(moment.astimezone(ZoneInfo(zone)) if zone else moment)
    return text[:19] + (f".{fraction:0{digits}}" if fraction else "") + text[19:]


def cell_text(cell: pa.Scalar) -> str:
    return str(cell_value(cell)) if cell.is_valid else "NULL"


def shown_rows(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(map(cell_value, column) for column in table.columns), strict=True))


def is_numeric(rows: Sequence[Sequence[object]], column: int) -> bool:
    return all(isinstance(row[column], Number | None) for row in rows)


def terminal_cell(cell: object) -> str:
    return shorten(for_terminal("NULL" if cell is None else cell), _CELL_WIDTH)


def text_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Safe for a terminal. Numbers align right."""
    columns = []
    for index, header in enumerate(headers):
        cells = [terminal_cell(header), *(terminal_cell(row[index]) for row in rows)]
        width = max(map(_width, cells))
        justify = str.rjust if is_numeric(rows, index) else str.ljust
        cells = [justify(cell, width + len(cell) - _width(cell)) for cell in cells]
        columns.append([cells[0], "-" * width, *cells[1:]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def html_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    rows = list(rows)
    sides = ["right" if is_numeric(rows, index) else "left" for index in range(len(headers))]

    def line(tag: str, cells: Sequence[object]) -> str:
        texts = ("<i>NULL</i>" if cell is None else escape(shorten(str(cell), _CELL_WIDTH)) for cell in cells)
        pairs = zip(sides, texts, strict=True)
        return "<tr>" + "".join(f"<{tag} style='text-align:{side}'>{text}</{tag}>" for side, text in pairs) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return html_block(f"<table><thead>{line('th', headers)}</thead><tbody>{body}</tbody></table>")


def html_block(*parts: str) -> str:
    """Keeps a notebook from typesetting what lies between two dollar signs."""
    return f"<div class='tex2jax_ignore mathjax_ignore'>{''.join(parts)}</div>"


def html_line(text: str) -> str:
    return f"<div style='margin:.3em 0'>{escape(text)}</div>"


def html_code(code: str, *, folded_under: str | None = None) -> str:
    block = f"<pre style='{_CODE_STYLE}'>{escape(code)}</pre>"
    if folded_under is None:
        return block
    return f"<details><summary style='cursor:pointer'>{escape(folded_under)}</summary>{block}</details>"


def html_refusal(error: TranspilationError) -> str:
    parts = [html_line(str(error))]
    if error.sql and error.span:
        start, end = error.span
        before, refused, after = map(escape, (error.sql[:start], error.sql[start:end], error.sql[end:]))
        underlined = f"<span style='text-decoration:underline wavy #d33;font-weight:bold'>{refused}</span>"
        parts.append(f"<pre style='{_CODE_STYLE}'>{before}{underlined}{after}</pre>")
    if error.hint:
        parts.append(html_line(f"Hint: {error.hint}"))
    return html_block("<div style='border-left:4px solid #d33;padding-left:.8em'>", *parts, "</div>")
