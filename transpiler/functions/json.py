"""JSON extraction. JSON is held as text.

BigQuery's JSON type finds the value that DuckDB finds, but sorts keys and respells numbers. Its functions on text keep
both, but take an index for a key and null for nothing. So the type says what is there, and the text how it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from transpiler.emit.sql import Elements, Sql, array, case, cast, fn, if_, let, sql, struct, words
from transpiler.emit.values import Unsupported, Value, constant, unmatched
from transpiler.functions.casts import convert
from transpiler.functions.casts_text import demanded, double_to_text
from transpiler.functions.json_paths import Step, Token, Wildcard, spelled, steps
from transpiler.functions.json_spelling import STRING_TOKEN, compact, parsed, respelled, without_surrogates
from transpiler.functions.text import NO_TEXTS, unless_null
from transpiler.registry import casts, macros, resolved, scalar
from transpiler.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    EXACT,
    INTEGERS,
    JSON,
    LISTS,
    TEXT,
    VARCHAR,
    Type,
    decimal,
    field_names,
)

_INTEGER = r"-?(?:0|[1-9]\d*)"
_NUMBER = rf"{_INTEGER}(?:\.\d+)?(?:[eE][+-]?\d+)?"
_PATHS = TEXT | LISTS | {"BIGINT"}

macros("json", __name__)
resolved("json_contains json_structure json_pretty json_merge_patch", __name__)


class Place(NamedTuple):
    """A value inside a document, or nothing."""

    document: Sql
    route: tuple[str | int, ...] = ()

    def once(self, use: Callable[[Place], Sql]) -> Sql:
        """`use(self)`, with a large document written once."""
        return let(self.document, lambda document: use(Place(document, self.route)))

    @property
    def path(self) -> str:
        return "$" + "".join(map(spelled, self.route))

    @property
    def node(self) -> Sql:
        """Unlike a path, a subscript tells the index 0 from the key "0"."""
        return words(parsed(self.document), *(part for step in self.route for part in ("[", sql(step), "]")))

    @property
    def kind(self) -> Sql:
        """BigQuery's name for the value's type, or NULL if nothing is there."""
        return fn.JSON_TYPE(self.node)

    @property
    def text(self) -> Sql:
        """If something is there, its text."""
        return compact(self.document, self.path)

    @property
    def elements(self) -> Sql:
        """The texts of an array's elements, else NULL."""
        return if_(self.kind.eq("array"), fn.JSON_QUERY_ARRAY(without_surrogates(self.document), self.path))

    def step(self, step: str | int | Token | Sql) -> Place:
        if isinstance(step, Token):
            index, key = step.number, str(step.number)
            return Place(self.once(lambda place: fn.IFNULL(_found(place.step(index)), _found(place.step(key)))))
        if isinstance(step, str) or (isinstance(step, int) and step >= 0):
            return Place(self.document, (*self.route, step))
        position = sql(step)

        def element(items: Sql) -> Sql:
            from_end = fn.ARRAY_LENGTH(items) + position
            return items.at(from_end if isinstance(step, int) else if_(position < 0, from_end, position))

        return Place(let(self.once(lambda place: place.elements), element))


class Extracted(Value):
    """JSON that remembers where it came from, so that a further step need not write it out and read it again."""

    def __init__(self, text: Sql, place: Place) -> None:
        super().__init__(text, JSON)
        self.place = place


def _place(x: Value) -> Place:
    return x.place if isinstance(x, Extracted) else Place(x)


def _found(place: Place) -> Sql:
    return if_(place.kind.not_null(), place.text)


def _as_json(place: Place) -> Sql:
    return if_(place.kind.not_null(), respelled(place.text))


def _as_text(place: Place) -> Sql:
    return case((place.kind.eq("string"), fn.JSON_VALUE(place.node)), (place.kind.ne("null"), respelled(place.text)))


def _as_scalar(place: Place) -> Sql:
    return if_(place.kind.is_in(["string", "number", "boolean"]), respelled(place.text))


def _type(place: Place) -> Sql:
    def of_number(text: Sql) -> Sql:
        whole = cast(fn.REGEXP_EXTRACT(text, r"^-?\d+$"), "BIGNUMERIC", safe=True)
        fits = whole.between(*(constant(decimal(38, 0), end) for end in (-(2**63), 2**64 - 1)))
        return if_(fits, if_(fn.STARTS_WITH(text, "-"), "BIGINT", "UBIGINT"), "DOUBLE")

    kind = place.kind
    return case(
        (kind.eq("number"), let(place.text, of_number)), (kind.eq("string"), "VARCHAR"), otherwise=fn.UPPER(kind)
    )


def _array_length(place: Place) -> Sql:
    length = fn.IFNULL(fn.ARRAY_LENGTH(fn.JSON_QUERY_ARRAY(place.node)), 0)
    return if_(place.kind.not_null(), cast(length, "NUMERIC"))


def _keys(place: Place) -> Sql:
    """In the order in which they are written: each string before a colon, one brace deep."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(place.text, rf"{STRING_TOKEN}:?|[{{}}]"))
    braces = fn.COUNTIF(each.value.eq("{")), fn.COUNTIF(each.value.eq("}"))
    opened, closed = (words(count, " OVER (ORDER BY ", each.offset, ")") for count in braces)
    outermost = words("TRUE QUALIFY ", (opened - closed).eq(1) & fn.ENDS_WITH(each.value, ":"))
    keys = each.collect(fn.JSON_VALUE(fn.RTRIM(each.value, ":")), where=outermost)
    return case((place.kind.eq("object"), keys), (place.kind.not_null(), NO_TEXTS)).knowing(sparse=False)


def _exists(place: Place) -> Sql:
    return place.kind.not_null()


def _along(place: Place, path: Sequence[Step], read: Callable[[Place], Sql]) -> Sql:
    """What `read` makes of the path's end, or with a wildcard the list of all its ends."""
    for number, step in enumerate(path):
        if isinstance(step, Wildcard):
            if Wildcard.ELEMENTS in path[number + 1 :]:
                raise Unsupported("A path may have one wildcard.")
            each = Elements(place.once(lambda start: start.elements))
            item, exists = (_along(Place(each.value), path[number + 1 :], use) for use in (read, _exists))
            return each.collect(item, where=exists)
        place = place.step(step)
    return place.once(read)


def _reading(read: Callable[[Place], Sql]) -> Callable[..., Sql]:
    def translate(document: Value, path: Value | None = None, *, returns: Type) -> Sql:
        start = _place(document)
        if path is not None and path.type == BIGINT and not path.literal:
            return start.step(path).once(read)
        named = "$" if path is None else path.constant("The path")
        if path is not None and path.type.id == "LIST":
            if None in named or not named or any(Wildcard.ELEMENTS in steps(each) for each in named):
                raise Unsupported("A list of paths may not be empty, nor hold NULL or a wildcard.")
            return start.once(lambda p: if_(_exists(p), array(_along(p, steps(each), read) for each in named)))
        route = steps(named)
        direct = [step for step in route if not isinstance(step, Wildcard)]
        if direct != route or read is _exists:
            return start.once(lambda p: if_(_exists(p), _along(p, route, read)))
        if read is _as_json:
            end = reduce(Place.step, direct, start)
            return Extracted(end.once(read), end)
        return _along(start, route, read)

    return translate


for _names, _read in (
    ("json_extract json_extract_path", _as_json),
    ("json_extract_string json_extract_path_text ->>", _as_text),
    ("json_value", _as_scalar),
    ("json_type", _type),
    ("json_array_length", _array_length),
    ("json_keys", _keys),
    ("json_exists", _exists),
):
    scalar(_names, TEXT, _PATHS, raises=True)(_reading(_read))


@scalar("json_valid", TEXT)
def _valid(s: Value) -> Sql:
    """DuckDB also reads NaN, infinities, huge numbers and trailing commas, so these are taken out first."""
    nulled = fn.REGEXP_REPLACE(s, rf"((?:^|[\[:,])\s*)(?:{_NUMBER}|-?(?i:nan|infinity|inf))", r"\1null")
    strict = fn.REGEXP_REPLACE(nulled, r"([\[{,]\s*,)|,(\s*[\]}])", r"\1\2")
    only_bigquery_reads = fn.REGEXP_CONTAINS(s, r"^\x{feff}|\x00")
    return unless_null([s], parsed(strict, safe=True).not_null() & ~only_bigquery_reads)


@casts(VARCHAR, JSON)
def _text_to_json(s: Value, target: Type, safe: bool) -> Sql:
    checked = demanded(if_(_valid(s), s), s, target, safe)
    return checked if safe else Extracted(checked, Place(s))


@casts(JSON, VARCHAR)
def _json_to_text(x: Value, target: Type, safe: bool) -> Sql:
    return x


def _converted(place: Place, target: Type, safe: bool) -> Sql:
    """As DuckDB turns JSON into a value, where null is NULL and a string is read only in its plainest spelling."""
    if target == JSON:
        return if_(place.kind.ne("null"), respelled(place.text))
    if target == VARCHAR:  # unlike ->>, it spells a fraction as the cast of a DOUBLE does
        is_fraction = place.kind.eq("number") & fn.REGEXP_CONTAINS(place.text, "[.eE]")
        return if_(is_fraction, let(cast(place.text, "FLOAT64"), double_to_text), _as_text(place))
    if target.id not in EXACT | {"DOUBLE", "BOOLEAN"}:
        raise Unsupported(f"From JSON to {target} it is not translated.", "extract text with ->> and cast that")

    def read(text: Sql) -> Sql:
        is_number = place.kind.eq("number")
        spelling = "true|false" if target == BOOLEAN else _INTEGER if target.id in INTEGERS else _NUMBER
        odd = {DOUBLE: "^-0$", BOOLEAN: r"^-?\d{19,}$"}.get(target)
        return let(
            convert(Value(text, VARCHAR), target, True),
            lambda as_text: case(
                (place.kind.eq("boolean"), convert(Value(text.eq("true"), BOOLEAN), target, True)),
                *([(fn.REGEXP_CONTAINS(text, odd), unmatched(text))] if odd else []),
                (fn.REGEXP_CONTAINS(text, f"^(?:{spelling})$"), as_text),
                (is_number, as_text if target.width else convert(Value(cast(text, "FLOAT64"), DOUBLE), target, True)),
                (as_text.not_null() & ~fn.REGEXP_CONTAINS(text, f"^{_NUMBER}$"), unmatched(text)),
            ),
        )

    value = let(if_(place.kind.not_null(), fn.JSON_VALUE(place.document, place.path)), read)
    return _demanded(value, place, target, safe)


def _demanded(value: Sql, place: Place, target: Type, safe: bool) -> Sql:
    return (
        value if safe else if_(place.kind.ne("null"), demanded(value, place.node.knowing(nullable=False), target, safe))
    )


@casts(JSON, EXACT | {"DOUBLE", "BOOLEAN"})
def _json_to_scalar(x: Value, target: Type, safe: bool) -> Sql:
    return _place(x).once(lambda place: _converted(place, target, safe))


def _each(place: Place, read: Callable[[Place], Sql]) -> Sql:
    each = Elements(place.elements)
    return if_(place.kind.eq("array"), each.collect(read(Place(each.value))))


@casts(JSON, LISTS)
def _json_to_list(x: Value, target: Type, safe: bool) -> Sql:
    def read(place: Place) -> Sql:
        return _demanded(_each(place, lambda item: _converted(item, target.element, safe)), place, target, safe)

    return _place(x).once(read)


def _shaped(place: Place, target: Type) -> Sql:
    """Whatever does not fit is NULL, but any value passes for an object with no keys."""
    if target.id == "LIST":
        return _each(place, lambda item: _shaped(item, target.element))
    if target.id != "STRUCT":
        return _converted(place, target, safe=True)
    fields = (_shaped(place.step(name), child) for name, child in zip(target.names, target.children, strict=True))
    return if_(place.kind.ne("null"), struct(zip(field_names(target), fields, strict=True)))


@scalar("from_json json_transform", TEXT, VARCHAR, raises=True)
def _from_json(document: Value, structure: Value, *, returns: Type) -> Sql:
    return _place(document).once(lambda place: _shaped(place, returns))
