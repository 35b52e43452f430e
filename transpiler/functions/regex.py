"""Regular expressions. Both engines use RE2, but BigQuery takes no options, extracts one group and replaces all."""

from __future__ import annotations

import re

from transpiler.emit.sql import Sql, array, fn, sql, struct
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.regex_syntax import Pattern, escaped
from transpiler.functions.text import characters, unless_null
from transpiler.registry import macros, scalar
from transpiler.types import INTEGER, LISTS, TEXT, VARCHAR, Type, field_names

_SKIPPED = "(?s:.*?)"

macros("regexp_split_to_table", __name__)


def _letters(options: Value | None) -> str:
    return "" if options is None else options.constant("The options") or ""


def _flags(options: Value | None) -> str:
    """Of two options that contradict each other the later one counts."""
    flags = {}
    for letter in _letters(options):
        if letter in "ci":
            flags["i"] = letter == "i"
        elif letter in "mnps":
            flags["s"] = letter == "s"
    chosen = "".join(flag for flag, on in flags.items() if on)
    return chosen and f"(?{chosen})"


def _parsed(pattern: Value, options: Value | None) -> Pattern:
    text = pattern.constant("The pattern")
    return Pattern(_flags(options) + (escaped(text) if "l" in _letters(options) else text))


@scalar("regexp_escape", TEXT)
def _escape(s: Value) -> Sql:
    return fn.REPLACE(fn.REGEXP_REPLACE(s, r"[^\w\x00\x{80}-\x{10ffff}]", r"\\\0"), "\0", r"\x00")


def _whole(pattern: Value, options: Value | None, before: str = "", after: str = "") -> Sql:
    """The pattern, which may be a column, with its options written into it."""
    if pattern.literal and (before or options is not None):
        parsed = _parsed(pattern, options)
        return sql(before + parsed.capturing(range(parsed.groups + 1)) + after)
    text = _escape(pattern) if "l" in _letters(options) else pattern
    before += _flags(options)
    return fn.CONCAT(before, text, after) if before else text


@scalar("regexp_matches", TEXT, TEXT, VARCHAR)
def _matches(s: Value, pattern: Value, options: Value | None = None) -> Sql:
    return fn.REGEXP_CONTAINS(s, _whole(pattern, options))


@scalar("regexp_full_match", TEXT, TEXT, VARCHAR)
def _matches_fully(s: Value, pattern: Value, options: Value | None = None) -> Sql:
    return fn.REGEXP_CONTAINS(s, _whole(pattern, options, "^(?:", ")$"))


def _group(s: Value, pattern: Pattern, group: int, options: Value | None) -> Sql:
    """No match gives empty text, or with the option k the text itself."""
    nothing = fn.LEFT(s, 0) if s.nullable else sql("")
    found = nothing if group > pattern.groups else fn.IFNULL(fn.REGEXP_EXTRACT(s, pattern.capturing([group])), nothing)
    if "k" in _letters(options):
        found = fn.IF(fn.REGEXP_CONTAINS(s, pattern.capturing()), found, s)
    return found.knowing(nullable=s.nullable)


@scalar("regexp_extract", TEXT, TEXT, INTEGER, VARCHAR)
def _extract(s: Value, pattern: Value, group: Value | None = None, options: Value | None = None) -> Sql:
    return _group(s, _parsed(pattern, options), 0 if group is None else group.constant("The group"), options)


@scalar("regexp_extract", TEXT, TEXT, VARCHAR)
def _extract_with_options(s: Value, pattern: Value, options: Value) -> Sql:
    return _extract(s, pattern, None, options)


@scalar("regexp_extract", TEXT, TEXT, LISTS, VARCHAR)
def _extract_named(s: Value, pattern: Value, names: Value, options: Value | None = None, *, returns: Type) -> Sql:
    parsed = _parsed(pattern, options)
    fields = ((name, _group(s.present(), parsed, n, options)) for n, name in enumerate(field_names(returns), 1))
    return unless_null([s], struct(fields)).knowing(sparse=False)


def _never_empty(pattern: Pattern) -> Pattern:
    if pattern.may_match_nothing:
        raise Unsupported("The engines step differently over empty matches.", "make the pattern match a character")
    return pattern


@scalar("regexp_extract_all", TEXT, TEXT, INTEGER, VARCHAR)
def _extract_all(s: Value, pattern: Value, group: Value | None = None, options: Value | None = None) -> Sql:
    parsed, number = _never_empty(_parsed(pattern, options)), 0 if group is None else group.constant("The group")
    if not 0 <= number <= parsed.groups:
        raise Unsupported(f"The pattern has no group {number}.")
    return fn.REGEXP_EXTRACT_ALL(s, parsed.capturing([number])).knowing(sparse=number > 0)


@scalar("regexp_replace", TEXT, TEXT, TEXT, VARCHAR)
def _replace(s: Value, pattern: Value, replacement: Value, options: Value | None = None) -> Sql:
    if "g" in _letters(options):
        return fn.REGEXP_REPLACE(s, _whole(pattern, options), replacement)
    # Anchored at the start, with all that comes before it as a group, the pattern matches only once.
    parsed, template = _parsed(pattern, options), replacement.constant("Without the option g, the replacement")
    used = sorted({int(digit) for digit in re.findall(r"\\(?:(\d)|\\)", template) if digit})
    if len(used) > 8 or any(group > parsed.groups for group in used):
        raise Unsupported("The replacement may name up to eight of the pattern's groups.")
    renumbered = re.sub(r"\\(?:(\d)|\\)", lambda m: f"\\{used.index(int(m[1])) + 2}" if m[1] else m[0], template)
    once = f"^({_SKIPPED})({'' if 0 in used else '?:'}{parsed.capturing(used)})"
    return fn.REGEXP_REPLACE(s, once, r"\1" + renumbered)


@scalar("string_split_regex str_split_regex regexp_split_to_array", TEXT, TEXT, VARCHAR, handles_null=True)
def _split(s: Value, pattern: Value, options: Value | None = None) -> Sql:
    """Each piece but the last is what comes before a match."""
    if pattern.constant("The pattern") is None:
        return unless_null([s], array([s])).knowing(sparse=False)
    if not pattern.known:
        return characters(s).knowing(sparse=False)
    separator = f"(?:{_never_empty(_parsed(pattern, options)).capturing()})"
    last = fn.REGEXP_REPLACE(s, _SKIPPED + separator, "")
    return fn.ARRAY_CONCAT(fn.REGEXP_EXTRACT_ALL(s, f"({_SKIPPED}){separator}"), array([last])).knowing(sparse=False)
