"""Keeps users' text as text in SQL, terminals and spreadsheets. For HTML, use `html.escape`."""

from __future__ import annotations

import re

# Controls, and the marks that reorder or break a line of text.
_TERMINAL_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
WHITE_SPACE = (
    " \t\n\v\f\r\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""As JavaScript has it, which data dictionaries follow."""
FORMULA_START = r"^[=+\-@\t\r]"
PLAIN_NUMBER = r"^(-+|\+|[+-][$€£¥]?([0-9][0-9,. ]*|\.[0-9]+)([eE][+-]?[0-9]+)?[%$€£¥]?)$"
"""Signed text that is no formula: a dash, or an amount."""


def sql_name(*parts: str) -> str:
    """A DuckDB identifier, qualified if there are several parts."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def sql_text(value: str) -> str:
    """A DuckDB string literal."""
    return "'" + value.replace("'", "''") + "'"


def for_terminal(value: object, *, multiline: bool = False) -> str:
    """Spells out control characters, which a terminal would obey."""
    kept = "\n\t" if multiline else ""
    return _TERMINAL_CONTROL.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], str(value))


def for_spreadsheet(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(FORMULA_START, text) and not re.match(PLAIN_NUMBER, text) else text


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_bytes(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 5)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB')[power]}"


def format_price(dollars: float) -> str:
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"
