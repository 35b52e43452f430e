"""Reads the numbers and dates of a CSV file that are spelt for people.

DuckDB leaves `1,200.50` and `5 Jan 2026` as text, which then sorts and compares as text. This gives the
SQL that converts such a column. A value that it cannot be sure of is an error, for the queries that read that column.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import duckdb

from gateway.core.text import sql_name, sql_text

_MISSING = ("", "-", "na", "n/a", "#n/a", "null", "none", "\\n")
_SPACES = " \u00a0\u202f"
_CURRENCY = "[$€£¥]"
_AMOUNT = re.compile(rf"[-+−(]?{_CURRENCY}? ?-?\d[\d.,'{_SPACES}]*(?:[-)%]|{_CURRENCY}|(?<= )[^\d\s]+)?")
_FRACTION_OR_SYMBOL = re.compile(rf"\d[.,]\d|%|{_CURRENCY}")
_DATE = re.compile(
    r"(?:(?P<day>\d\d?)(?P<gap>[-/. ]?)(?P<month>[a-z]{3,9})(?P=gap)"
    r"|(?P<first>[a-z]{3,9}) \d\d?(?P<comma>,?) "
    r"|\d\d?(?P<mark>[-/.])\d\d?(?P=mark))"
    r"(?P<year>\d{4}|\d\d)(?P<time> \d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_PLAIN_TIMES = {
    "DATE": re.compile(_YEAR_FIRST),
    "TIMESTAMP": re.compile(rf"{_YEAR_FIRST}(?:[ T]{_CLOCK})?"),
    "TIMESTAMPTZ": re.compile(rf"{_YEAR_FIRST}[ T]{_CLOCK}(?:Z|[-+][\d:]+)"),
    "TIME": re.compile(rf"{_CLOCK}(?: [AaPp][Mm])?"),
}
_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")


@dataclass(frozen=True)
class Column:
    path: str
    """Its file, or the folder of its files."""
    name: str

    @property
    def text(self) -> str:
        return f"trim({sql_name(self.name)})"

    def converted(self, value: str, problem: str, options: str | None = None) -> str:
        """`value` is SQL that is NULL where the text cannot be read."""
        is_given = f"lower({self.text}) NOT IN ({', '.join(map(sql_text, _MISSING))})"
        return f"coalesce({value}, CASE WHEN {is_given} THEN {self.error(problem, options)} END)"

    def error(self, problem: str, options: str | None) -> str:
        before = sql_text(f"CSV Error in {self.path}: column {self.name} has '")
        options = options or repr({"types": {self.name: "VARCHAR"}})
        after = sql_text(f"', {problem}, or connect to {{'name': gateway.File(path, options={options})}}.")
        return f"error({before} || {self.text} || {after})"


def may_be_values(cells: Iterable[str]) -> bool:
    """A quick look at a column's first cells, which spares most text a closer one."""
    given = _given(cells)[:50]
    patterns = (_AMOUNT, _DATE, *_PLAIN_TIMES.values())
    return not given or any(pattern.fullmatch(cell) for cell in given for pattern in patterns)


def conversion(
    column: Column, cells: Iterable[str], point: str | None, cursor: duckdb.DuckDBPyConnection
) -> str | None:
    """None for a column that is text. `point` is the file's decimal mark, if its other numbers show it."""
    given = _given(cells)
    return _plain_time(column, given) or _date(column, given, cursor) or _number(column, given, point)


def whole_number(column: Column) -> str:
    """For a column whose sample has no fractions. DuckDB would round a later one."""
    cell = sql_name(column.name)
    inexact = f"TRY_CAST({cell} AS BIGINT) IS DISTINCT FROM TRY_CAST({cell} AS DOUBLE)"
    is_fraction = f"(contains({cell}, '.') OR contains({cell}, 'e-')) AND {inexact}"
    error = column.error("though it starts with whole numbers. Correct it", repr({"types": {column.name: "DOUBLE"}}))
    return f"CASE WHEN {is_fraction} THEN {error} ELSE {cell}::BIGINT END"


def _number(column: Column, cells: Sequence[str], point: str | None) -> str | None:
    amounts = [cell for cell in cells if _AMOUNT.fullmatch(cell)]
    if not amounts or any(re.match(r"0\d|\+?\d{19}", cell) for cell in amounts):  # codes, such as 007
        return None
    symbols = set(re.findall(_CURRENCY, "".join(amounts)))
    symbol = symbols.pop() if len(symbols) == 1 else ""  # amounts in one currency compare as numbers
    bare = [cell.replace(symbol, "").strip() for cell in amounts]
    marks = [mark for mark in ".," if all(map(re.compile(_number_pattern(mark)).fullmatch, bare))]
    has_fractions = any(map(_FRACTION_OR_SYMBOL.search, amounts))
    if len(amounts) < len(cells):
        # 7203 beside 130A is a ticker. Beside a spreadsheet's #REF!, or under a row of units, it is a number.
        others = set(cells).difference(amounts, [] if re.search(r"\d", cells[0]) else cells[:1])
        if 2 * len(amounts) <= len(cells) or not (has_fractions or all(cell[0] == "#" for cell in others)):
            return None
    if not marks and not (has_fractions and all(map(_has_one_number, amounts))):
        return None
    if len(marks) == 2 and point is None and any("." in cell or "," in cell for cell in bare):
        problem = "where the mark may be a decimal one or part thousands. Save the numbers without thousands separators"
        return column.converted("NULL::DOUBLE", problem, "{'thousands': ','}")
    mark = marks[0] if len(marks) == 1 else point or "."
    digits = f"replace(regexp_replace({column.text}, '[^0-9{mark}]', '', 'g'), ',', '.')"
    signed = f"CASE WHEN regexp_matches({column.text}, '[-−(]') THEN '-' ELSE '' END || {digits}"
    is_whole = bool(marks) and not any(mark in cell for cell in amounts)
    fits = (
        f"regexp_full_match(trim(replace({column.text}, '{symbol}', '')), {sql_text(_number_pattern(mark, is_whole))})"
    )
    value = f"CASE WHEN {fits} THEN TRY_CAST({signed} AS {'BIGINT' if is_whole else 'DOUBLE'}) END"
    if not is_whole and mark == ".":  # 1e-5, NaN and inf
        value = f"coalesce({value}, TRY_CAST({column.text} AS DOUBLE))"
    return column.converted(value, f"which is not a plain {'whole ' * is_whole}number. Correct it")


def _plain_time(column: Column, cells: Sequence[str]) -> str | None:
    """For dates and times in no doubt, which a missing value or an AM has left as text."""
    counts = {type_: sum(1 for _ in filter(pattern.fullmatch, cells)) for type_, pattern in _PLAIN_TIMES.items()}
    type_ = max(counts, key=counts.__getitem__)
    if not cells or 2 * counts[type_] < len(cells) or (type_ == "TIME" and counts[type_] < len(cells)):
        return None
    value = column.text
    if type_ == "TIME":
        if not any(cell[-1] in "Mm" for cell in cells):  # 45:10 may be a duration, or a ratio
            return None
        value = f"try_strptime({value}, [{', '.join(sql_text(time.strip()) for time in _TIMES if time)}])"
    fits = f"regexp_full_match({column.text}, {sql_text(_PLAIN_TIMES[type_].pattern)})"
    cast = f"CASE WHEN {fits} THEN TRY_CAST({value} AS {type_}) END"
    return column.converted(cast, f"which is not a {type_.lower()} like the others. Correct it")


def _date(column: Column, cells: Sequence[str], cursor: duckdb.DuckDBPyConnection) -> str | None:
    dates = [found for cell in cells if (found := _DATE.fullmatch(cell))]
    if 2 * len(dates) <= len(cells):
        return None
    has_time = any(found["time"] for found in dates)
    first = dates[0]
    if not has_time and first["mark"] == "." and len(first["year"]) == 2 and len(first[0]) < 8:  # a version: 1.2.10
        return None

    def parsed(text: str, spellings: Sequence[str]) -> str:
        formats = ", ".join(sql_text(day + time) for day in spellings for time in (_TIMES if has_time else [""]))
        # %Y would take 26 for a year of the first century.
        moment = f"try_strptime({text}, [{formats}])"
        return f"CASE WHEN year({moment}) >= 1000 THEN {moment} END::{'TIMESTAMP' if has_time else 'DATE'}"

    readings = _readings(first)
    counts = ", ".join(f"count({parsed('cell', spellings)})" for spellings in readings)
    sample = f"unnest(string_split({sql_text(chr(10).join({found[0] for found in dates}))}, chr(10))) AS cells(cell)"
    [read] = cursor.sql(f"SELECT {counts} FROM {sample}").fetchall()
    if not any(read):
        return None
    best = readings[read.index(max(read))]
    advice = "Save the dates as 2026-01-31"
    if read.count(max(read)) > 1:
        problem = f"and its dates read in more than one order, such as day first and month first. {advice}"
        options = {"timestampformat": best[0] + _TIMES[1]} if has_time else {"dateformat": best[0]}
        return column.converted(parsed("NULL::VARCHAR", best), problem, repr(options))
    return column.converted(parsed(column.text, best), f"which is not a date like the others. {advice}")


def _readings(found: re.Match[str]) -> list[list[str]]:
    """Each order that a date's parts may have, with the formats that spell it."""
    year = "%Y" if len(found["year"]) == 4 else "%y"
    if found["month"]:
        return [[found["gap"].join(("%d", month, year)) for month in ("%b", "%B")]]
    if found["first"]:
        return [[f"{month} %d{found['comma']} {year}" for month in ("%b", "%B")]]
    orders = [("%d", "%m", year), ("%m", "%d", year)]
    if found["mark"] == ".":  # nobody puts the month first between points
        orders.pop()
    elif year == "%y":
        orders.append((year, "%m", "%d"))
    return [[found["mark"].join(order)] for order in orders]


def _number_pattern(point: str, is_whole: bool = False) -> str:
    """With thousands separators, and with the minus signs of typesetters and accountants."""
    separator = f"[{',' if point == '.' else '.'}'{_SPACES}]"
    fraction = "" if is_whole else f"(?:[{point}][0-9]+)?"
    size = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+){fraction}"
    return rf"[-+−]?{size}|{size}-|\({size}\)"


def _has_one_number(amount: str) -> bool:
    """As `$5.20` and `5.2 kg` do, and an address such as 10.0.0.1 does not."""
    core = re.sub(r"^\D+|\D+$", "", amount)
    return any(re.fullmatch(_number_pattern(mark), core) for mark in ".,")


def _given(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip()).lower() not in _MISSING]
