"""Lists. DuckDB counts from one, or from the end if negative. A NULL list stays NULL."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.aggregates import Rows
from transpiler.emit.context import current
from transpiler.emit.expressions import Closure
from transpiler.emit.ordering import Key, sort_keys
from transpiler.emit.sql import Elements, Sql, array, cast, fn, if_, named, sql, struct
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts import convert
from transpiler.functions.operators import not_distinct
from transpiler.registry import casts, find, find_overload, macros, resolved, scalar
from transpiler.types import (
    ANY,
    BIGINT,
    BOOLEAN,
    COMPARED_ALIKE,
    DOUBLE,
    INT64S,
    INTEGERS,
    JSON,
    LAMBDA,
    LISTS,
    NESTED,
    VARCHAR,
    Type,
    field_names,
)

_ELEMENTS = ANY - LISTS

macros(
    "list_append array_append list_prepend array_prepend array_push_back array_push_front"
    " array_pop_back array_pop_front list_reverse array_reverse"
    " array_to_string array_to_string_comma_default generate_subscripts"
    " list_sum list_avg list_min list_max list_count list_first list_last list_any_value list_bool_and list_bool_or"
    " list_string_agg list_mode list_product list_median list_stddev_samp list_stddev_pop list_var_samp list_var_pop"
    " list_mad list_entropy list_sem list_skewness list_kurtosis list_kurtosis_pop"
    " list_bit_and list_bit_or list_bit_xor",
    __name__,
)
resolved("map map_extract_value switch", __name__)


class Items(Elements):
    """A subquery over a list, whose `item` has the element's type."""

    def __init__(self, source: Value) -> None:
        super().__init__(source)
        self._list = source
        current.get().unnests_structs |= source.type.element.id == "STRUCT"
        self.item = Value(self.value.knowing(sparse=source.sparse), source.type.element)

    def unless_null(self, result: Sql, *, sparse: bool | None = None) -> Sql:
        guarded = if_(self._list.is_null(), None, result) if self._list.nullable else result
        return guarded.knowing(nullable=self._list.nullable, sparse=self._list.sparse if sparse is None else sparse)


def _may_hold_null(item: Value) -> bool:
    return item.nullable or (item.type.id in NESTED and item.sparse)


@scalar("list_value list_pack", _ELEMENTS, rest=_ELEMENTS, strict=True, handles_null=True)
@scalar("unpivot_list", rest=_ELEMENTS, handles_null=True)
def _list_value(*items: Value) -> Sql:
    return array(items).knowing(nullable=False, sparse=any(map(_may_hold_null, items)))


@scalar("length len", LISTS)
@scalar("array_length", LISTS)
def _length(items: Value) -> Sql:
    return fn.ARRAY_LENGTH(items)


@scalar("array_length", LISTS, BIGINT)
def _length_in_dimension(items: Value, dimension: Value) -> Sql:
    if dimension.constant("The dimension") != 1:
        raise Unsupported("A list has one dimension.")
    return fn.ARRAY_LENGTH(items)


@scalar("list_extract list_element array_extract", LISTS, BIGINT, strict=True)
def _extract(items: Value, position: Value) -> Sql:
    if position.literal:
        found = items.at(position.known - 1 if position.known >= 0 else fn.ARRAY_LENGTH(items) + position)
    else:
        found = items.at(if_(position < 0, fn.ARRAY_LENGTH(items) + position, position - 1))
    return found.knowing(sparse=items.sparse)


@scalar("array_slice list_slice", LISTS, INTEGERS | LISTS, INTEGERS | LISTS, BIGINT, strict=True)
def _slice(items: Value, first: Value, last: Value, step: Value | None = None) -> Sql:
    """An end that is left out arrives as an empty list."""
    each, length = Items(items), fn.ARRAY_LENGTH(items)
    if step is not None and step.constant("The step") == -1 and first.type.id == last.type.id == "LIST":
        return each.unless_null(fn.ARRAY_REVERSE(items))
    if step is not None and step.known != 1:
        raise Unsupported("A slice is translated with a step of one.")
    ends = [(end, end.type.id != "LIST") for end in (first, last)]
    low, high = (
        if_(end < 0, length + end, end - 1) if given else default
        for (end, given), default in zip(ends, (sql(0), length), strict=True)
    )
    sliced = each.unless_null(each.collect(each.value, where=each.offset.between(low, high)))
    for end, given in ends:
        sliced = if_(end.is_null(), None, sliced).knowing(sparse=items.sparse) if given and end.nullable else sliced
    return sliced


@scalar("list_contains array_contains list_has array_has", LISTS, _ELEMENTS, handles_null=True)
@scalar("contains", LISTS, _ELEMENTS, handles_null=True)
def _contains(items: Value, x: Value) -> Sql:
    unknown = items.is_null() | (x.is_null() & (fn.ARRAY_LENGTH(items) > 0)) if x.nullable else items.is_null()
    if x.type.id in COMPARED_ALIKE:
        return if_(unknown, None, fn.IFNULL(x.test(" IN ", fn.UNNEST(items)), False))
    each = Items(items)
    return if_(unknown, None, each.exists(not_distinct(each.item, x)))


@scalar("list_position list_indexof array_position array_indexof", LISTS, _ELEMENTS, handles_null=True)
def _position(items: Value, x: Value) -> Sql:
    each = Items(items)
    return each.select(fn.MIN(each.offset) + 1, where=not_distinct(each.item, x))


@scalar("list_has_any array_has_any &&", LISTS, LISTS)
def _has_any(items: Value, wanted: Value) -> Sql:
    each = Items(wanted)
    return if_(items.is_null() | wanted.is_null(), None, each.exists(_contains(items, each.item)))


@scalar("list_has_all array_has_all @>", LISTS, LISTS)
def _has_all(items: Value, wanted: Value) -> Sql:
    each = Items(wanted)
    return if_(
        items.is_null() | wanted.is_null(),
        None,
        ~each.exists(each.item.not_null() & ~_contains(items, each.item.present())),
    )


scalar("<@", LISTS, LISTS)(lambda wanted, items: _has_all(items, wanted))


@scalar("||", LISTS, LISTS, strict=True)
def _joined(a: Value, b: Value) -> Sql:
    return fn.ARRAY_CONCAT(a, b).knowing(sparse=a.sparse or b.sparse)


@scalar("list_concat list_cat array_concat array_cat", LISTS, rest=LISTS, handles_null=True)
def _concatenated(*lists: Value) -> Sql:
    """Here a NULL list counts as empty."""
    parts = (fn.IFNULL(each, constant(each.type, ())) if each.nullable else each for each in lists)
    return fn.ARRAY_CONCAT(*parts).knowing(nullable=False, sparse=any(each.sparse for each in lists))


@scalar("list_transform list_apply array_transform array_apply apply", LISTS, LAMBDA)
def _transform(items: Value, function: Closure) -> Sql:
    each = Items(items)
    item = each.item if items.sparse else each.item.present()
    result = function(item, (each.offset + 1).knowing(nullable=False))
    return each.unless_null(each.collect(result), sparse=_may_hold_null(result))


@scalar("list_filter array_filter filter", LISTS, LAMBDA)
def _filter(items: Value, function: Closure) -> Sql:
    each = Items(items)
    return each.unless_null(each.collect(each.value, where=convert(function(each.item, each.offset + 1), BOOLEAN)))


def _order(each: Items, direction: Value | None, nulls: Value | None) -> list[Sql]:
    descending = direction is not None and direction.constant("The order").upper().startswith("DESC")
    nulls_first = nulls is not None and "FIRST" in nulls.constant("The NULL order").upper()
    return sort_keys([Key(each.item, descending, nulls_first)])


@scalar("list_sort array_sort", LISTS, VARCHAR, VARCHAR)
def _sort(items: Value, direction: Value | None = None, nulls: Value | None = None) -> Sql:
    each = Items(items)
    return each.unless_null(each.collect(each.value, order=_order(each, direction, nulls)))


@scalar("list_reverse_sort array_reverse_sort", LISTS, VARCHAR)
def _reverse_sort(items: Value, nulls: Value | None = None) -> Sql:
    return _sort(items, constant(VARCHAR, "DESC"), nulls)


@scalar("list_grade_up array_grade_up grade_up", LISTS, VARCHAR, VARCHAR)
def _grade_up(items: Value, direction: Value | None = None, nulls: Value | None = None) -> Sql:
    each = Items(items)
    order = [*_order(each, direction, nulls), each.offset]
    return each.unless_null(each.collect(each.offset + 1, order=order), sparse=False)


@scalar("list_unique array_unique", LISTS)
def _unique(items: Value, *, returns: Type) -> Sql:
    if items.type.element.id == "INTERVAL":
        raise Unsupported("Here DuckDB tells equal intervals apart by how they are written.")
    return convert(Value(_aggregated("count", items, BIGINT, distinct=True), BIGINT), returns)


@scalar("list_distinct array_distinct", LISTS)
def _distinct(items: Value) -> Sql:
    """In no particular order: lowering sees to it that none is read."""
    if items.type.element.id in NESTED | {"INTERVAL"}:
        raise Unsupported(f"It is not translated for {items.type}.")
    each = Items(items)
    kept = each.collect(each.value, where=each.value.not_null(), group=[each.value], order=[each.value])
    return each.unless_null(kept, sparse=False)


@scalar("list_intersect array_intersect", LISTS, LISTS, handles_null=True)
def _intersection(items: Value, others: Value) -> Sql:
    each = Items(items)
    shared = each.unless_null(each.collect(each.value, where=_contains(others, each.item)))
    return named(shared, lambda shared: _distinct(Value(shared, items.type)))


@scalar("list_select array_select", LISTS, LISTS, raises=True)
def _select(items: Value, positions: Value) -> Sql:
    """Unlike a subscript, a negative position gives NULL."""
    each = Elements(positions)
    return if_(items.is_null() | positions.is_null(), None, each.collect(items.at(each.value - 1)))


@scalar("list_where array_where", LISTS, LISTS, raises=True)
def _where(items: Value, mask: Value) -> Sql:
    each = Elements(mask)
    return if_(items.is_null() | mask.is_null(), None, each.collect(items.at(each.offset), where=each.value))


@scalar("list_resize array_resize", LISTS, INTEGERS, _ELEMENTS, handles_null=True)
def _resize(items: Value, size: Value, padding: Value | None = None) -> Sql:
    """A NULL size counts as zero."""
    place = Elements(fn.GENERATE_ARRAY(1, cast(size, "INT64")))
    item = items.at(place.offset)
    padded = item if padding is None else if_(place.offset < fn.ARRAY_LENGTH(items), item, padding)
    sparse = padding is None or items.sparse or _may_hold_null(padding)
    return if_(items.is_null(), None, place.collect(padded)).knowing(sparse=sparse)


@scalar("list_zip array_zip", LISTS, rest=LISTS, handles_null=True)
def _zip(*lists: Value, returns: Type) -> Sql:
    longest = fn.GREATEST(*(fn.IFNULL(fn.ARRAY_LENGTH(each), 0) for each in lists))
    place = Elements(fn.GENERATE_ARRAY(0, longest - 1))
    row = struct(zip(field_names(returns.element), (each.at(place.value) for each in lists), strict=True))
    return place.collect(row).knowing(
        nullable=False, sparse=any(e.sparse and e.type.element.id in NESTED for e in lists)
    )


def _paired(combine: Callable[[Sql, Sql], Sql]) -> Callable[[Value, Value], Sql]:
    """`combine` aggregates the elements of two lists of one length."""

    def translate(a: Value, b: Value) -> Sql:
        if a.type.element != DOUBLE:
            raise Unsupported("BigQuery has no 32-bit floats.", "cast the lists to DOUBLE[]")
        each = Elements(a)
        return if_(a.is_null() | b.is_null(), None, each.select(combine(each.value, b.at(each.offset))))

    return translate


def _dot(x: Sql, y: Sql) -> Sql:
    return fn.IFNULL(fn.SUM(x * y), 0.0)


def _cosine(x: Sql, y: Sql) -> Sql:
    cosine = fn.IEEE_DIVIDE(fn.SUM(x * y), fn.SQRT(fn.SUM(x * x) * fn.SUM(y * y)))
    return fn.GREATEST(-1.0, fn.LEAST(cosine, 1.0))


scalar("list_inner_product list_dot_product", LISTS, LISTS, raises=True)(_paired(_dot))
scalar("list_negative_inner_product list_negative_dot_product", LISTS, LISTS, raises=True)(
    _paired(lambda x, y: -_dot(x, y))
)
scalar("list_distance <->", LISTS, LISTS, raises=True)(_paired(lambda x, y: fn.SQRT(_dot(x - y, x - y))))
scalar("list_cosine_similarity", LISTS, LISTS, raises=True)(_paired(_cosine))
scalar("list_cosine_distance <=>", LISTS, LISTS, raises=True)(_paired(lambda x, y: 1 - _cosine(x, y)))


def _aggregated(name: str, items: Value, returns: Type, *extra: Value, distinct: bool = False) -> Sql:
    each = Items(items)
    function = find(name)
    if function.kind != "aggregate":
        raise Unsupported(f"{name} is not an aggregate.")
    item = each.item
    overload = find_overload(name, (item.type, *(value.type for value in extra)))
    order = [] if function.order == "ignored" else [Key(Value(each.offset.knowing(nullable=False), BIGINT))]
    result = overload.translate(
        Rows(distinct, order), item, *extra, **({"returns": returns} if overload.wants_type else {})
    )
    return each.unless_null(each.select(result)).knowing(sparse=result.sparse)


@scalar("list_aggregate list_aggr array_aggregate array_aggr aggregate", LISTS, VARCHAR, rest=ANY)
def _aggregate(items: Value, name: Value, *extra: Value, returns: Type) -> Sql:
    return _aggregated(name.constant("The aggregate's name").lower(), items, returns, *extra)


def _series(inclusive: bool) -> Callable[..., Sql]:
    def translate(first: Value, second: Value | None = None, step: Value | None = None) -> Sql:
        start, stop = (sql(0), first) if second is None else (first, second)
        by = 1 if step is None else step.constant("The step")
        if by == 0:
            raise Unsupported("The step is zero.")
        last = stop if inclusive else stop - 1 if by > 0 else stop + 1
        return fn.GENERATE_ARRAY(start, last, *([] if by == 1 else [by])).knowing(sparse=False)

    return translate


scalar("generate_series", INT64S, INT64S, INT64S)(_series(inclusive=True))
scalar("range", INT64S, INT64S, INT64S)(_series(inclusive=False))


@casts(LISTS, LISTS)
def _between_lists(items: Value, target: Type, safe: bool) -> Sql:
    each = Items(items)
    converted = convert(each.item, target.element, safe)
    if converted.node is each.item.node:
        return items
    return each.unless_null(each.collect(converted), sparse=items.sparse or safe or items.type.element == JSON)
