"""Text: joining, cutting, padding, case, searching and splitting. Both engines count characters as code points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from transpiler.emit.expressions import apply
from transpiler.emit.sql import Elements, Sql, array, call, case, fn, if_, let, or_, ordered, word
from transpiler.emit.values import Value, constant, unmatched
from transpiler.functions.casts import convert
from transpiler.registry import macros, resolved, scalar, total
from transpiler.types import BIGINT, BLOB, INTEGER, INTEGERS, LISTS, TEXT, VARCHAR, Type, list_of

Number = Sql | int
"""An `int` is known here, so that arithmetic on it leaves no trace in the SQL."""

_SPACES = " \u00a0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"
# Unicode 16 gave these a case or a normal form. DuckDB knows them, and BigQuery may not.
_NEW_CAPITALS = r"\x{1c89}\x{a7cb}\x{a7cc}\x{a7da}\x{a7dc}\x{10d50}-\x{10d65}"
_NEW_SMALL_LETTERS = r"ƛɤ\x{1c8a}\x{a7cd}\x{a7db}\x{10d70}-\x{10d85}"
_NEW_MARKS = (
    r"\x{897}\x{105c0}-\x{105f3}\x{10d69}-\x{10d6d}\x{10efc}\x{11380}-\x{113e2}\x{11f5a}\x{16100}-\x{16139}"
    r"\x{16d40}-\x{16d79}\x{1e5ee}\x{1e5ef}"
)
NO_TEXTS = constant(list_of(VARCHAR), ())

macros("split_part", __name__)
resolved(
    "length_grapheme left_grapheme right_grapheme substring_grapheme damerau_levenshtein jaccard jaro_similarity"
    " jaro_winkler_similarity format_bytes formatreadablesize formatreadabledecimalsize parse_dirname parse_dirpath"
    " parse_filename parse_path",
    __name__,
)


def number(x: Value) -> Number:
    return x.known if x.literal else x


def at_least_zero(n: Number) -> Number:
    return max(n, 0) if isinstance(n, int) else fn.GREATEST(n, 0)


def _by_sign(n: Number, negative: Number, otherwise: Number) -> Number:
    return (negative if n < 0 else otherwise) if isinstance(n, int) else if_(n < 0, negative, otherwise)


def unless_null(values: Sequence[Sql], result: Sql) -> Sql:
    """`result`, or NULL where one of `values` is."""
    missing = [value.is_null() for value in values if value.nullable]
    return if_(or_(missing), None, result).knowing(sparse=result.sparse) if missing else result


def joined(*parts: Sql) -> Sql:
    return fn.CONCAT(*parts).knowing(nullable=any(part.nullable for part in parts))


@scalar("||", TEXT, TEXT, strict=True)
@scalar("||", BLOB, BLOB, strict=True)
def _join(a: Value, b: Value) -> Sql:
    return joined(a, b)


@scalar("concat", TEXT, rest=TEXT, handles_null=True)
def _concat(*parts: Value) -> Sql:
    return fn.CONCAT(*(fn.IFNULL(part, "") if part.nullable else part for part in parts)).knowing(nullable=False)


@scalar("concat", LISTS, rest=LISTS, handles_null=True)
def _concat_lists(*lists: Value, returns: Type) -> Sql:
    return apply("list_concat", lists, returns)


@scalar("concat_ws", TEXT, TEXT | LISTS, rest=TEXT | LISTS, handles_null=True)
def _concat_with_separator(separator: Value, *parts: Value) -> Sql:
    """A list stands for its elements."""
    items = array(parts)
    if any(part.type.id == "LIST" for part in parts):
        lists = (fn.IFNULL(convert(x, NO_TEXTS.type), NO_TEXTS) if x.type.id == "LIST" else array([x]) for x in parts)
        items = fn.ARRAY_CONCAT(*lists)
    return fn.ARRAY_TO_STRING(items, separator).knowing(nullable=separator.nullable)


scalar("length char_length character_length", TEXT)(lambda s: fn.LENGTH(s))
scalar("strlen", TEXT)(lambda s: fn.BYTE_LENGTH(s))
scalar("bit_length", TEXT)(lambda s: fn.BYTE_LENGTH(s) * 8)


def _between(s: Sql, start: Number, stop: Number) -> Sql:
    """The characters from offset `start` up to offset `stop`. Either may lie outside the text."""
    start = at_least_zero(start)
    if isinstance(start, int) and isinstance(stop, int):
        return fn.SUBSTR(s, start + 1, at_least_zero(stop - start))
    return fn.SUBSTR(fn.LEFT(s, at_least_zero(stop)), start + 1)


def _offset(s: Sql, position: Number) -> Number:
    """DuckDB counts from one, or from the end if negative. Position zero is just before the text."""
    return _by_sign(position, fn.LENGTH(s) + position, position - 1)


@scalar("substring substr", TEXT, BIGINT, BIGINT)
def _substring(s: Value, position: Value, length: Value | None = None) -> Sql:
    """A negative length takes the characters before the position."""
    if length is None:
        return fn.SUBSTR(s, position)
    start, count = _offset(s, number(position)), number(length)

    def cut(start: Number) -> Sql:
        return _between(s, _by_sign(count, start + count, start), _by_sign(count, start, start + count))

    return cut(start) if isinstance(start, int) else let(start, cut)


@scalar("list_extract", TEXT, BIGINT, strict=True)
def _character(s: Value, position: Value) -> Sql:
    return _substring(s, position, constant(BIGINT, 1))


@scalar("array_slice", TEXT | {"BLOB"}, INTEGERS | LISTS, INTEGERS | LISTS, strict=True)
def _slice(s: Value, first: Value, last: Value) -> Sql:
    """An end that is left out arrives as an empty list."""
    if last.type.id == "LIST":
        return s if first.type.id == "LIST" else fn.SUBSTR(s, first)
    stop = _by_sign(number(last), fn.LENGTH(s) + last + 1, number(last))
    return _between(s, 0 if first.type.id == "LIST" else _offset(s, number(first)), stop)


def _end(name: str) -> Callable[[Value, Value], Sql]:
    """A negative count is how many characters to leave out."""
    return lambda s, n: call(name, s, _by_sign(number(n), at_least_zero(fn.LENGTH(s) + n), n))


scalar("left", TEXT, BIGINT)(_end("LEFT"))
scalar("right", TEXT, BIGINT)(_end("RIGHT"))


def _trim(name: str) -> Callable[..., Sql]:
    """By default DuckDB trims Unicode's spaces, but no tab or line break."""
    return lambda s, characters=_SPACES: call(name, s, characters)


def _pad(name: str) -> Callable[[Value, Value, Value], Sql]:
    def translate(s: Value, length: Value, padding: Value) -> Sql:
        width = at_least_zero(number(length))
        padded = call(name, s, width, padding)
        # DuckDB takes empty padding where none is needed.
        return padded if padding.known else if_(padding.eq("") & (fn.LENGTH(s) >= width), fn.LEFT(s, width), padded)

    return translate


for _name in ("trim", "ltrim", "rtrim"):
    scalar(_name, TEXT, TEXT)(_trim(_name.upper()))
for _name in ("lpad", "rpad"):
    scalar(_name, TEXT, INTEGER, TEXT)(_pad(_name.upper()))


@scalar("repeat", TEXT | {"BLOB"}, BIGINT)
def _repeat(s: Value, times: Value) -> Sql:
    return fn.REPEAT(s, at_least_zero(number(times)))


def joined_pieces(each: Elements, piece: Sql, *, backwards: bool = False) -> Sql:
    """The text made of one piece for each element. No elements, or a NULL array, give empty text."""
    return fn.ARRAY_TO_STRING(each.collect(piece, order=[ordered(each.offset, descending=backwards)]), "")


def each_character(s: Sql, change: Callable[[Sql], Sql]) -> Sql:
    """For text that is neither NULL nor empty."""
    each = Elements(fn.SPLIT(s, ""))
    return joined_pieces(each, change(each.value))


def _without(characters: str, s: Sql) -> Sql:
    return if_(fn.REGEXP_CONTAINS(s, f"[{characters}]"), unmatched(s), s)


@scalar("lower lcase", TEXT)
def lower(s: Sql) -> Sql:
    """DuckDB maps each character alone, where BigQuery has a final sigma and keeps the dot of İ."""
    return fn.LOWER(fn.TRANSLATE(let(s, partial(_without, _NEW_CAPITALS)), "İΣ", "iσ"))


_WITH_IOTA = "".join(chr(row + column) for row in (0x1F80, 0x1F90, 0x1FA0) for column in range(8)) + "ᾳῃῳ"


@scalar("upper ucase", TEXT)
def _upper(s: Value) -> Sql:
    """BigQuery writes some letters as two, such as ß as SS. DuckDB never does."""

    def grows(text: Sql) -> Sql:
        return fn.LENGTH(fn.UPPER(text)) > fn.LENGTH(text)

    def alone(letter: Sql) -> Sql:
        capitals = "ẞ" + "".join(map(str.title, _WITH_IOTA))
        return if_(grows(letter), fn.TRANSLATE(letter, "ß" + _WITH_IOTA, capitals), fn.UPPER(letter))

    return let(_without(_NEW_SMALL_LETTERS, s), lambda s: if_(grows(s), each_character(s, alone), fn.UPPER(s)))


scalar("contains", TEXT, TEXT)(lambda s, part: fn.STRPOS(s, part) > 0)
scalar("strpos instr position", TEXT, TEXT)(lambda s, part: fn.STRPOS(s, part))
scalar("starts_with prefix ^@", TEXT, TEXT, strict=True)(lambda s, part: fn.STARTS_WITH(s, part))
scalar("ends_with suffix", TEXT, TEXT)(lambda s, part: fn.ENDS_WITH(s, part))
scalar("replace", TEXT, TEXT, TEXT)(lambda s, old, new: fn.REPLACE(s, old, new))
scalar("ascii", TEXT)(lambda s: fn.UNICODE(s))
scalar("unicode ord", TEXT)(lambda s: if_(s.eq(""), -1, fn.UNICODE(s)))
scalar("chr", INTEGER, raises=True)(lambda code: fn.CODE_POINTS_TO_STRING(array([code])))
scalar("levenshtein editdist3", TEXT, TEXT)(lambda a, b: fn.EDIT_DISTANCE(a, b))
scalar("nfc_normalize", TEXT)(lambda s: fn.NORMALIZE(_without(_NEW_MARKS, s), word("NFC")))


@scalar("strip_accents", TEXT)
def _strip_accents(s: Value) -> Sql:
    return fn.NORMALIZE(fn.REGEXP_REPLACE(fn.NORMALIZE(_without(_NEW_MARKS, s), word("NFD")), r"\pM", ""), word("NFC"))


@scalar("translate", TEXT, TEXT, TEXT)
def _translate(s: Value, old: Value, new: Value) -> Sql:
    """BigQuery refuses a character that is listed twice. In DuckDB its first place counts."""
    if old.literal and new.literal:
        places = [old.known.index(character) for character in dict.fromkeys(old.known)]
        return fn.TRANSLATE(s, *("".join(text.known[at : at + 1] for at in places) for text in (old, new)))
    replaced = each_character(s, lambda c: if_(fn.STRPOS(old, c) > 0, fn.SUBSTR(new, fn.STRPOS(old, c), 1), c))
    return unless_null([s, old, new], if_(s.eq(""), "", replaced))


def characters(s: Sql) -> Sql:
    return if_(s.eq(""), NO_TEXTS, fn.SPLIT(s, ""))


@scalar("string_split str_split string_to_array split", TEXT, TEXT, handles_null=True)
def _split(s: Value, separator: Value) -> Sql:
    if separator.known:
        return fn.SPLIT(s, separator).knowing(nullable=s.nullable, sparse=False)
    pieces = case(
        (s.not_null() & separator.is_null(), array([s])),
        (s.eq("") & separator.eq(""), NO_TEXTS),
        otherwise=fn.SPLIT(s, separator),
    )
    return pieces.knowing(nullable=s.nullable, sparse=False)


@scalar("overlay", TEXT, TEXT, BIGINT, BIGINT)
def _overlay(s: Value, new: Value, position: Value, length: Value | None = None) -> Sql:
    start = number(position) - 1
    removed = fn.LENGTH(new) if length is None else _by_sign(number(length), fn.LENGTH(new), number(length))
    return fn.CONCAT(fn.LEFT(s, at_least_zero(start)), new, fn.SUBSTR(s, at_least_zero(start + removed) + 1))


@scalar("hamming mismatches", TEXT, TEXT, raises=True)
def _hamming(a: Value, b: Value) -> Sql:
    each = Elements(fn.SPLIT(a, ""))
    differences = each.select(word("COUNT(*)"), where=each.value.ne(fn.SUBSTR(b, each.offset + 1, 1)))
    unequal = fn.ERROR("hamming takes two texts of one length")
    return unless_null([a, b], if_(fn.LENGTH(a).eq(fn.LENGTH(b)), differences, unequal))


_FLAG_LETTER = r"[\x{1f1e6}-\x{1f1ff}]"
_ACCENT = r"[\p{Mn}\p{Me}\x{1f3fb}-\x{1f3ff}]"
_PICTURE = (
    r"[♀♂⚕⚖✈❤\x{1f300}-\x{1f3fa}\x{1f400}-\x{1f53d}\x{1f600}-\x{1f64f}\x{1f680}-\x{1f6c5}\x{1f90c}-\x{1f93a}"
    r"\x{1f947}-\x{1f9ff}]"
)
_GRAPHEME = (
    rf"\r\n|[\p{{Cc}}\p{{Zl}}\p{{Zp}}]|{_PICTURE}(?:{_ACCENT}*\x{{200d}}{_PICTURE})+{_ACCENT}*"
    rf"|(?:{_FLAG_LETTER}{{2}}|.){_ACCENT}*"
)
_INTRICATE = (
    r"^[\pM\p{Cf}\x{e33}\x{eb3}\x{1100}-\x{11ff}\x{a960}-\x{a97f}\x{d7b0}-\x{d7ff}\x{ff9e}\x{ff9f}]"
    r"|[\x{900}-\x{d7f}\x{11000}-\x{11fff}]"
)


@scalar("reverse", TEXT)
def _reverse(s: Value) -> Sql:
    """Beyond ASCII DuckDB keeps graphemes whole. Those of Indic scripts and of loose Hangul letters raise."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(s, _GRAPHEME))
    grapheme = if_(fn.REGEXP_CONTAINS(each.value, _INTRICATE), unmatched(s), each.value)
    return if_(fn.BYTE_LENGTH(s) > fn.LENGTH(s), joined_pieces(each, grapheme, backwards=True), fn.REVERSE(s))


total("upper lower length trim ltrim rtrim replace left right substring reverse repeat lpad rpad split_part")
total("concat || starts_with ends_with")
