"""strftime and strptime. GoogleSQL's format elements differ in padding and in leniency, so few are passed through."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from transpiler.emit.context import current
from transpiler.emit.sql import Sql, cast, fn, if_, named, sql
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts_time import offset_text
from transpiler.functions.casts_time_text import (
    OFFSET,
    SPACE,
    SPECIAL,
    beyond_bigquery,
    number,
    offset_microseconds,
    or_unreadable,
    safe_call,
)
from transpiler.functions.time_zones import MOMENTS, extract, shifted, wall_clock
from transpiler.registry import scalar
from transpiler.types import LISTS, TIMESTAMP, TIMESTAMPTZ, VARCHAR, Type

_SHORTHANDS = {"%c": "%Y-%m-%d %H:%M:%S", "%x": "%Y-%m-%d", "%X": "%H:%M:%S", "%T": "%H:%M:%S", "%h": "%b"}
_TOKEN = re.compile(r"%-?.|.", re.S)


def format_tokens(format_: str) -> list[str]:
    """Each specifier and each other character."""
    return [part for token in _TOKEN.findall(format_) for part in _TOKEN.findall(_SHORTHANDS.get(token, token))]


_ELEMENTS = {**{f"%{letter}": f"%{letter}" for letter in "aAbBdHIjmMpSuUVwWy%"}, "%Y": "%E4Y"}
_COMPUTED: dict[str, Callable[[Sql], Sql]] = {
    "%f": lambda clock: fn.RIGHT(fn.FORMAT_DATETIME("%E6S", clock), 6),
    "%g": lambda clock: fn.SUBSTR(fn.FORMAT_DATETIME("%E6S", clock), 4, 3),
    "%n": lambda clock: fn.CONCAT(fn.RIGHT(fn.FORMAT_DATETIME("%E6S", clock), 6), "000"),
    "%G": lambda clock: fn.LPAD(cast(extract("ISOYEAR", clock), "STRING"), 4, "0"),
}


@scalar("strftime", MOMENTS, VARCHAR)
def _strftime(x: Value, format_: Value) -> Sql:
    clock, zoned = wall_clock(x), x.type == TIMESTAMPTZ

    def piece(token: str) -> Sql | str:
        """Text is part of a GoogleSQL format."""
        if token in _ELEMENTS or token[0] != "%":
            return _ELEMENTS.get(token, token)
        if token in _COMPUTED:
            return _COMPUTED[token](clock)
        if token == "%z":
            return offset_text(x) if zoned else "+00"
        if token == "%Z":
            return current.get().time_zone * zoned
        if re.fullmatch("%-[dHIjmMSy]", token):
            return cast(cast(fn.FORMAT_DATETIME(f"%{token[2]}", clock), "INT64"), "STRING")
        raise Unsupported(f"The specifier {token} is not translated.")

    pieces: list[Sql] = []
    spelled = [piece(token) for token in format_tokens(format_.constant("The format"))]
    for is_text, run in groupby(spelled, lambda each: isinstance(each, str)):
        if is_text:
            text = "".join(map(str, run))
            pieces.append(fn.FORMAT_DATETIME(text, clock) if "%" in text else sql(text))
        else:
            pieces += map(sql, run)
    if all(isinstance(each, str) and "%" not in each for each in spelled):  # nothing reads the value
        pieces.append(if_(x.is_null(), None, ""))
    return pieces[0] if len(pieces) == 1 else fn.CONCAT(*pieces)


@scalar("strftime", VARCHAR, MOMENTS)
def _strftime_after_format(format_: Value, x: Value) -> Sql:
    """With the arguments this way round, DuckDB ignores the session's time zone."""
    return _strftime(Value(fn.DATETIME(x, "UTC"), TIMESTAMP) if x.type == TIMESTAMPTZ else x, format_)


_MONTHS = re.findall(r"\w+", "january february march april may june july august september october november december")
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "j": 3, "H": 2, "I": 2, "M": 2, "S": 2, "f": 6, "g": 3}
_SAME_FIELD = ("Yy", "mbBj", "dj", "HI", "M", "S", "fg", "p", "z")


def _any_case(names: Sequence[str]) -> str:
    """Unicode's folding would also take the long s for an s."""
    return "|".join(name.replace("s", "(?-i:[Ss])") for name in names)


_WORDS = {
    "b": f"((?i:{_any_case([name[:3] for name in _MONTHS])}))",
    "B": f"((?i:{_any_case(_MONTHS)}))",
    "a": f"(?i:{_any_case([name[:3] for name in _WEEKDAYS])})",
    "A": f"(?i:{_any_case(_WEEKDAYS)})",
    "p": "([AaPp][Mm])",
    "z": f"({OFFSET})",
}


def _pattern(format_: str) -> tuple[str, list[str]]:
    """A regular expression for what the format reads, and the specifier of each of its groups."""
    tokens = format_tokens(re.sub(r"[ \t-\r]+", " ", format_))
    letters = [token[-1] if len(token) > 1 and token != "%%" else "" for token in tokens]
    if format_[:1].isspace() or any(sum(each in set(field) for each in letters) > 1 for field in _SAME_FIELD):
        raise Unsupported("The format starts with a space, or gives a field twice.")
    parts = []
    for token, letter, following in zip(tokens, letters, [*tokens[1:], ""], strict=False):
        if width := _DIGITS.get(letter):  # DuckDB takes all the digits that it can, and never gives one back
            crowded = following.isdigit() or (len(following) > 1 and following[-1] in _DIGITS)
            parts.append(rf"(\d{{{width}}})" if crowded else rf"(\d{{1,{width}}})")
        elif letter in _WORDS and not (letter == "z" and following not in ("", " ")):
            parts.append(_WORDS[letter])
        elif letter:
            raise Unsupported(f"The specifier {token} is not translated here.")
        else:
            parts.append(f"{SPACE}+" if token == " " else re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", token[-1]))
    return f"^{SPACE}*{''.join(parts)}{SPACE}*$", [letter for letter in letters if letter not in ("", "a", "A")]


def _assembled(fields: dict[str, Sql]) -> Sql:
    """The moment, or NULL if the fields name none."""
    numbers = {letter: number(text) for letter, text in fields.items() if letter in _DIGITS}
    year = fn.MOD(numbers["y"] + 31, 100) + 1969 if "y" in numbers else numbers.get("Y", sql(1900))
    month, day = numbers.get("m", sql(1)), numbers.get("d", sql(1))
    if (name := fields.get("b", fields.get("B"))) is not None:
        month = fn.DIV(fn.STRPOS(" ".join(each[:3] for each in _MONTHS), fn.LOWER(fn.LEFT(name, 3))) + 3, 4)
    hour = if_(numbers["I"].between(1, 12), numbers["I"]) if "I" in numbers else numbers.get("H", sql(0))
    if "p" in fields:
        hour = if_(hour <= 12, fn.MOD(hour, 12) + if_(fn.UPPER(fields["p"]).eq("PM"), 12, 0))
    second = fn.NULLIF(numbers["S"], 60) if "S" in numbers else 0
    moment = safe_call("DATETIME", year, month, day, hour, numbers.get("M", 0), second)
    if "j" in numbers:
        length = extract("DAYOFYEAR", safe_call("DATE", year, 12, 31))
        moment = shifted(moment, "DATETIME", if_(numbers["j"].between(1, length), numbers["j"] - 1), "DAY")
    if (fraction := fields.get("f", fields.get("g"))) is not None:
        moment = shifted(moment, "DATETIME", number(fn.RPAD(fraction, 6, "0")))
    if "z" in fields:
        moment = shifted(fn.TIMESTAMP(moment, "UTC"), "TIMESTAMP", -offset_microseconds(fields["z"]))
    if "Y" not in numbers:
        return moment
    return if_(year.eq(0) & safe_call("DATE", 2000, month, day).not_null(), beyond_bigquery(fields["Y"]), moment)


def _read(text: Value, format_: str | None, returns: Type) -> Sql:
    pattern, letters = _pattern(format_ or "")
    if not letters or ("z" in letters) != (returns == TIMESTAMPTZ):
        raise Unsupported("Each format must read a field, and all or none of them an offset.")
    groups = ",".join(f"\\{index + 1}" for index in range(len(letters)))
    found = named(
        fn.SPLIT(fn.REGEXP_REPLACE(text, pattern, groups), ","),
        lambda fields: _assembled({letter: fields.at(index) for index, letter in enumerate(letters)}),
    )
    return if_(fn.REGEXP_CONTAINS(text, pattern), found)


@scalar("try_strptime", VARCHAR, LISTS | {"VARCHAR"})
def _try_strptime(text: Value, formats: Value, *, returns: Type) -> Sql:
    given = formats.constant("The format")
    readings = [_read(text, each, returns) for each in ([given] if isinstance(given, str) else given or [None])]
    return fn.COALESCE(
        if_(fn.REGEXP_CONTAINS(text, SPECIAL), beyond_bigquery(text), constant(returns, None)), *readings
    )


@scalar("strptime", VARCHAR, LISTS | {"VARCHAR"}, raises=True)
def _strptime(text: Value, formats: Value, *, returns: Type) -> Sql:
    return or_unreadable(_try_strptime(text, formats, returns=returns), text, returns)
