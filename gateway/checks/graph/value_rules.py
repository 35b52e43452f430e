"""SQL conditions for what each declared type accepts. They read a value's `kind` and its `text`."""

from __future__ import annotations

from collections.abc import Container, Mapping

# The calendar is a pattern because each engine's cast accepts other spellings.
_DAY = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"|(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29)"
)
_HOUR = r"(?:[01]\d|2[0-3])"
_TIMESTAMP = rf"{_DAY}[T ]{_HOUR}:[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?(?:Z|[+-]{_HOUR}:?[0-5]\d)?"
_FLOAT = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity))"
_LARGEST_DOUBLE = str(2**1024 - 2**970 - 1)
"""The largest integer that rounds to a finite double."""


def _is_within(digits: int, limit: str) -> str:
    """Whether an integer's magnitude is at most `limit`, which has that many digits."""
    bare = "ltrim(text, '+-0')"
    return f"""CASE WHEN length(text) < {digits} THEN true
    ELSE length({bare}) < {digits} OR length({bare}) = {digits} AND {bare} <= {limit} END"""


_FITS_INT64 = _is_within(19, f"CASE left(text, 1) WHEN '-' THEN '{2**63}' ELSE '{2**63 - 1}' END")
_FITS_DOUBLE = _is_within(len(_LARGEST_DOUBLE), f"'{_LARGEST_DOUBLE}'")
_IS_DATE = f"regexp_full_match(text, '{_DAY}') AND text >= '0001'"

_IS_TIMESTAMP_TEXT = f"regexp_full_match(text, '{_TIMESTAMP}')"
_IS_AWARE_DATETIME = r"regexp_full_match(text, '.{19}(?:\.\d{6})?[+-].*')"


def _minutes(hours: str, minutes: str) -> str:
    """From two digits each, by their place in a list: far less GoogleSQL than a cast."""
    numbers = " ".join(f"{number:02}" for number in range(60))
    return f"(strpos('{numbers}', {hours}) // 3 * 60 + strpos('{numbers}', {minutes}) // 3)"


def _is_timestamp(well_formed: str) -> str:
    """An offset must not push the instant out of years 1 to 9999."""
    offset = [f"regexp_extract(text, '[T ].*[+-](..):?(..)', {group})" for group in (1, 2)]
    return f"""CASE WHEN NOT {well_formed} THEN false
    WHEN text > '0002' AND text < '9999' THEN true
    WHEN regexp_full_match(text, '0001-01-01.*[+].*|9999-12-31.*-.*')
    THEN {_minutes("substr(text, 12, 2)", "substr(text, 15, 2)")}
        + CASE WHEN text < '0002' THEN -1 ELSE 1 END * {_minutes(*offset)} BETWEEN 0 AND 1439
    ELSE text >= '0001' END"""


_VALUE_RULES = {
    "string": "kind = 'str'",
    "bytes": "kind = 'bytes'",
    "boolean": "kind = 'bool'",
    "int64": f"kind = 'int' AND {_FITS_INT64}",
    "double": f"kind = 'float' OR kind = 'int' AND {_FITS_DOUBLE}",
    "numeric": f"kind IN ('float', 'decimal') OR kind = 'int' AND {_FITS_DOUBLE}",
    "date": f"kind IN ('date', 'str') AND {_IS_DATE}",
    "timestamp": _is_timestamp(
        f"CASE kind WHEN 'str' THEN {_IS_TIMESTAMP_TEXT} WHEN 'datetime' THEN {_IS_AWARE_DATETIME} ELSE false END"
    ),
}
_KEY_TEXT_RULES = {
    "boolean": "regexp_full_match(text, '(?i:true|false)')",
    "int64": rf"regexp_full_match(text, '[+-]?\d+') AND {_FITS_INT64}",
    "double": f"regexp_full_match(text, '{_FLOAT}')",
    "numeric": f"regexp_full_match(text, '{_FLOAT}')",
    "date": _IS_DATE,
    "timestamp": _is_timestamp(_IS_TIMESTAMP_TEXT),
}


def value_fits(value_types: Container[str | None]) -> str:
    """Whether a property's value suits its `value_type`."""
    return _by_type(_VALUE_RULES, value_types)


def key_text_fits(value_types: Container[str | None]) -> str:
    """Whether a key's text in an id can be written to a column of `value_type`."""
    return _by_type(_KEY_TEXT_RULES, value_types)


def _by_type(rules: Mapping[str, str], value_types: Container[str | None]) -> str:
    """Leaves out the types that are not in use, as planning is most of the time that a small graph takes."""
    branches = "".join(f"\nWHEN '{name}' THEN {rule}" for name, rule in rules.items() if name in value_types)
    return f"CASE value_type {branches} ELSE true END" if branches else "true"
