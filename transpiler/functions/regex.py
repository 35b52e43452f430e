"""Regular expressions. Both engines use RE2, but BigQuery takes no options, extracts one group and replaces all."""

from __future__ import annotations

import re

from transpiler.emit.sql import Sql, array, fn, if_, sql, struct
from transpiler.emit.values import Unsupported, Value, unmatched
from transpiler.functions.regex_syntax import Pattern, escaped
from transpiler.functions.text import characters, unless_null
from transpiler.registry import macros, scalar
from transpiler.types import INTEGER, LISTS, TEXT, VARCHAR, Type, field_names

_SKIPPED = "(?s:.*?)"
_REFERENCE = re.compile(r"\\(?:(\d)|\\)")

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


def _group(s: Value, pattern: Pattern, group: int | None, *, keep: bool = False) -> Sql:
    """Where the pattern does not match, or has no such group, this is empty text, or with `keep` all of it."""
    nothing = fn.LEFT(s, 0) if s.nullable else sql("")
    if group is None or not 0 <= group <= pattern.groups:
        return s if keep else nothing
    found = fn.IFNULL(fn.REGEXP_EXTRACT(s, pattern.capturing([group])), nothing)
    return (if_(fn.REGEXP_CONTAINS(s, pattern.capturing()), found, s) if keep else found).knowing(nullable=s.nullable)


@scalar("regexp_extract", TEXT, TEXT, INTEGER, VARCHAR, handles_null=True)
def _extract(s: Value, pattern: Value, group: Value | None = None, options: Value | None = None) -> Sql:
    if pattern.constant("The pattern") is None:
        return pattern
    number = 0 if group is None else group.constant("The group")
    return _group(s, _parsed(pattern, options), number, keep="k" in _letters(options))


@scalar("regexp_extract", TEXT, TEXT, VARCHAR)
def _extract_with_options(s: Value, pattern: Value, options: Value) -> Sql:
    return _extract(s, pattern, None, options)


@scalar("regexp_extract", TEXT, TEXT, LISTS, VARCHAR)
def _extract_named(s: Value, pattern: Value, names: Value, options: Value | None = None, *, returns: Type) -> Sql:
    parsed = _parsed(pattern, options)
    fields = ((name, _group(s.present(), parsed, n)) for n, name in enumerate(field_names(returns), 1))
    return unless_null([s], struct(fields)).knowing(sparse=False)


def _never_empty(pattern: Pattern) -> Pattern:
    if pattern.matches().may_be_empty:
        raise Unsupported("The engines step differently over empty matches.", "make the pattern match a character")
    return pattern


@scalar("regexp_extract_all", TEXT, TEXT, INTEGER, VARCHAR)
def _extract_all(s: Value, pattern: Value, group: Value | None = None, options: Value | None = None) -> Sql:
    parsed, number = _never_empty(_parsed(pattern, options)), 0 if group is None else group.constant("The group")
    if number not in parsed.matches().sure_groups:
        raise Unsupported(f"A match may leave group {number} out, which BigQuery cannot tell from an empty group.")
    return fn.REGEXP_EXTRACT_ALL(s, parsed.capturing([number])).knowing(sparse=False)


@scalar("regexp_replace", TEXT, TEXT, TEXT, VARCHAR)
def _replace(s: Value, pattern: Value, replacement: Value, options: Value | None = None) -> Sql:
    """Anchored at the start, with all that comes before it as a group, a pattern matches only once."""
    if "g" in _letters(options):
        return fn.REGEXP_REPLACE(s, _whole(pattern, options), replacement)
    if not replacement.literal:
        names_group = fn.REGEXP_CONTAINS(fn.REPLACE(replacement, "\\\\", ""), r"\\\d")
        template = if_(names_group, unmatched(replacement), fn.CONCAT(r"\1", replacement))
        return fn.REGEXP_REPLACE(s, _whole(pattern, options, f"^({_SKIPPED})(?:", ")"), template)
    used = sorted({int(digit) for digit in _REFERENCE.findall(replacement.known) if digit})
    before = f"^({_SKIPPED})({'' if 0 in used else '?:'}"
    if not any(used):
        once = _whole(pattern, options, before, ")")
    elif (parsed := _parsed(pattern, options)).groups >= used[-1] and len(used) <= 8:
        once = sql(f"{before}{parsed.capturing(used)})")
    else:
        raise Unsupported("The replacement may name up to eight of the pattern's groups.")
    renumbered = _REFERENCE.sub(lambda m: f"\\{used.index(int(m[1])) + 2}" if m[1] else m[0], replacement.known)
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
