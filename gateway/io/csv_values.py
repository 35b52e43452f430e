"""Reads the numbers and dates of a CSV file that are spelt for people.

DuckDB leaves `1,200.50` and `5 Jan 2026` as text, which then sorts and compares as text. This gives the
SQL that converts such a column. A value with two readings is an error, for the queries that read that column.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from gateway.core.text import sql_name, sql_text

_MISSING = ("", "-", "na", "n/a", "#n/a", "null", "none", "\\n")
_SPACES = " \u00a0\u202f"
_CURRENCY = "[$€£¥]"
_AMOUNT = re.compile(rf"[-+−(]?{_CURRENCY}? ?-?\d[\d.,'{_SPACES}]*(?:[-)%]|{_CURRENCY}|(?<= )[^\d\s]+)?")
_SCIENTIFIC = r"(?i)[-+]?(?:[0-9](?:\.[0-9]+)?e[-+]?[0-9]+|\.[0-9]+|nan|inf|infinity)"
_FRACTION_OR_SYMBOL = re.compile(rf"\d[.,]\d|%|{_CURRENCY}")
_CODE = re.compile(r"-?0\d|\d{19}|\+\d{8}")  # such as 007, or a telephone number
TWO_READINGS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DATE = re.compile(
    r"(?P<date>(?:\d\d?(?P<gap>[-/. ]?)(?P<month>[a-z]{3,9})(?P=gap)"
    r"|(?P<first>[a-z]{3,9}) \d\d?(?P<comma>,?) "
    r"|\d\d?(?P<mark>[-/. ])\d\d?(?P=mark))"
    r"(?P<year>\d{4}|\d\d))(?P<time> \d\d?:\d\d.*)?",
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
        return f"trim({sql_name(self.name)}::VARCHAR)"

    def converted(self, value: str, problem: str, options: object = None) -> str:
        """`value` is SQL that is NULL where the text cannot be read."""
        is_given = f"NOT regexp_full_match(lower({self.text}), {sql_text('|'.join(map(re.escape, _MISSING)))})"
        return f"coalesce({value}, CASE WHEN {is_given} THEN {self.error(problem, options)} END)"

    def error(self, problem: str, options: object) -> str:
        before = sql_text(f"Cannot read {self.path}: column {self.name} has '")
        options = options or {"types": {self.name: "VARCHAR"}}
        after = sql_text(f"', {problem}, or connect to {{'name': gateway.File(path, options={options})}}.")
        return f"error({before} || {self.text} || {after})"


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a time or a missing one, rather than like a name."""
    patterns = (_AMOUNT, _DATE, *_PLAIN_TIMES.values())
    return bool(text := cell.strip()) and (text.lower() in _MISSING or any(each.fullmatch(text) for each in patterns))


def may_be_values(cells: Iterable[str]) -> bool:
    """A quick look at a column's first cells, which spares most text a closer one."""
    given = _given(cells)[:50]
    return not given or any(map(is_value, given))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one that a file's numbers show, if they agree. `1,200` shows none."""
    amounts = [cell for cell in set(cells) if re.search(r"\d[.,]\d", cell)]
    shown = {marks[0] for cell in amounts if len(marks := _marks([cell.strip()])) == 1}
    return shown.pop() if len(shown) == 1 else None


def conversion(column: Column, cells: Iterable[str], point: str | None) -> str | None:
    """None for a column that is text. `point` is the file's decimal mark."""
    given = _given(cells)
    return _plain_time(column, given) or _date(column, given) or _number(column, given, point)


def whole_number(column: Column) -> str:
    """For a column whose sample has no fractions or codes. DuckDB would round a later 2.5, and read 007 as 7."""
    cell = sql_name(column.name)
    inexact = f"TRY_CAST({cell} AS BIGINT) IS DISTINCT FROM TRY_CAST({cell} AS DOUBLE)"
    is_fraction = f"(contains({cell}, '.') OR contains({cell}, '-')) AND {inexact}"
    is_code = f"starts_with({cell}, '0') AND regexp_matches({cell}, '^0[0-9]')"
    error = column.error("though it starts with whole numbers. Correct it", {"types": {column.name: "DOUBLE"}})
    return f"CASE WHEN {is_fraction} OR {is_code} THEN {error} ELSE coalesce(TRY_CAST({cell} AS BIGINT), {error}) END"


def naive_timestamp(column: Column) -> str:
    """For a column whose sample has no zones. DuckDB would drop a later one."""
    cell = sql_name(column.name)
    error = column.error("though it starts with plain timestamps. Correct it", {"types": {column.name: "TIMESTAMPTZ"}})
    has_zone = f"contains({cell}, '+') OR {cell} LIKE '%:%-%'"
    return f"CASE WHEN {has_zone} THEN {error} ELSE coalesce(TRY_CAST({cell} AS TIMESTAMP), {error}) END"


def two_readings(column: Column, mark: str) -> str:
    problem = "where the mark may be a decimal one or part thousands. Save the numbers without thousands separators"
    return column.converted("NULL::DOUBLE", problem, {"thousands": mark, "decimal_separator": ".,".replace(mark, "")})


def _number(column: Column, cells: Sequence[str], point: str | None) -> str | None:
    amounts = [cell for cell in cells if _AMOUNT.fullmatch(cell)]
    if not amounts or any(map(_CODE.match, amounts)):
        return None
    symbols = set(re.findall(_CURRENCY, "".join(amounts)))
    symbol = symbols.pop() if len(symbols) == 1 else ""  # amounts in one currency compare as numbers
    marks = _marks({cell.replace(symbol, "").strip() for cell in amounts})
    has_fractions = any(map(_FRACTION_OR_SYMBOL.search, amounts))
    if len(amounts) < len(cells):
        # 7203 beside 130A is a ticker. Beside a spreadsheet's #REF!, or under a row of units, it is a number.
        others = set(cells).difference(amounts, [] if re.search(r"\d", cells[0]) else cells[:1])
        if 2 * len(amounts) <= len(cells) or not (has_fractions or all(cell[0] == "#" for cell in others)):
            return None
    # `5.2 kg` has one number, and an address such as 10.0.0.1 has not.
    if not marks and not (has_fractions and all(_marks([re.sub(r"^\D+|\D+$", "", cell)]) for cell in amounts)):
        return None
    used = set(".,").intersection("".join(amounts))
    # Other columns may settle a comma. They never make thousands of a point, which DuckDB reads as a decimal one.
    if len(marks) == 2 and used and (point is None or len(used) == 2 or (used, point) == ({"."}, ",")):
        return two_readings(column, min(used))
    mark = marks[0] if len(marks) == 1 else point or "."
    is_whole = bool(marks) and mark not in used
    bare = f"trim(replace({column.text}, '{symbol}', ''))" if symbol else column.text
    digits = f"replace(regexp_replace({bare}, '[^0-9{mark}]', '', 'g'), ',', '.')"
    signed = f"CASE WHEN regexp_matches({bare}, '[-−(]') THEN '-' ELSE '' END || {digits}"
    pattern = _number_pattern(mark, is_whole, is_settled=bool(used))
    plain = "-?(?:0|[1-9][0-9]*)" + ("" if is_whole else f"(?:[{mark}][0-9]+)?|{_SCIENTIFIC}")
    name = sql_name(column.name)
    text = (
        f"CASE WHEN regexp_full_match({name}, '{plain}') THEN replace({name}, ',', '.') "
        f"WHEN regexp_full_match({bare}, {sql_text(pattern)}) THEN {signed} END"
    )
    value = f"TRY_CAST({text} AS {'BIGINT' if is_whole else 'DOUBLE'})"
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


def _date(column: Column, cells: Sequence[str]) -> str | None:
    dates = [found for cell in cells if (found := _DATE.fullmatch(cell))]
    if 2 * len(dates) <= len(cells):
        return None
    first, has_time = dates[0], any(found["time"] for found in dates)
    if not has_time and first["mark"] == "." and len(first["year"]) == 2 and len(first[0]) < 8:  # a version: 1.2.10
        return None
    if not (readings := _best_readings(dates)):
        return None
    best, *rivals = readings
    formats = [day + time for day in best for time in (_TIMES if has_time else [""])]
    moment = f"try_strptime({column.text}, {formats})"
    value = f"CASE WHEN year({moment}) >= 1000 THEN {moment} END"  # %Y would take 26 for a year of the first century
    problem, options = "which is not a date like the others", None
    if rivals:
        others = (
            f"try_strptime({column.text}, {[each.replace(best[0], rival) for each in formats]})" for (rival,) in rivals
        )
        value = f"CASE WHEN {' AND '.join(f'{moment} = {other}' for other in others)} THEN {moment} END"
        problem = "and its dates read in more than one order, such as day first and month first"
        options = {"timestampformat": best[0] + _TIMES[1]} if has_time else {"dateformat": best[0]}
    type_ = "TIMESTAMP" if has_time else "DATE"
    return column.converted(f"{value}::{type_}", f"{problem}. Save the dates as 2026-01-31", options)


def date_with_two_readings(cells: Iterable[str]) -> str | None:
    dates = [found for cell in cells if (found := _DATE.fullmatch(cell))]
    return dates[0][0] if dates and len(_best_readings(dates)) > 1 else None


def _best_readings(dates: Sequence[re.Match[str]]) -> list[tuple[str, ...]]:
    days = {found["date"] for found in dates}
    counts = {spellings: sum(_is_date(day, spellings) for day in days) for spellings in _readings(dates[0])}
    best = [spellings for spellings, count in counts.items() if count == max(*counts.values(), 1)]
    # Between points, the day comes first wherever it can.
    return best[:1] if dates[0]["mark"] == "." and len(dates[0]["year"]) == 4 else best


def _is_date(day: str, spellings: Sequence[str]) -> bool:
    for spelling in spellings:
        with suppress(ValueError):
            return bool(datetime.strptime(day, spelling))
    return False


def _readings(found: re.Match[str]) -> list[tuple[str, ...]]:
    """Each order that a date's parts may have, with the formats that spell it."""
    year = "%Y" if len(found["year"]) == 4 else "%y"
    if found["month"]:
        return [tuple(found["gap"].join(("%d", month, year)) for month in ("%b", "%B"))]
    if found["first"]:
        return [tuple(f"{month} %d{found['comma']} {year}" for month in ("%b", "%B"))]
    orders = [("%d", "%m", year), ("%m", "%d", year), *[(year, "%m", "%d")] * (year == "%y")]
    return [(found["mark"].join(order),) for order in orders]


def _marks(numbers: Iterable[str]) -> list[str]:
    """The decimal marks with which all of them are numbers."""
    return [mark for mark in ".," if all(map(re.compile(_number_pattern(mark)).fullmatch, numbers))]


def _number_pattern(point: str, is_whole: bool = False, is_settled: bool = True) -> str:
    """With thousands separators, and with the minus signs of typesetters and accountants."""
    separator = f"[{'.,'.replace(point, '') * is_settled}'{_SPACES}]"
    fraction = "" if is_whole else f"(?:[{point}][0-9]+)?"
    size = f"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+){fraction}"
    return rf"[-+−]?{size}|{size}-|\({size}\)"


def _given(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip()).lower() not in _MISSING]
