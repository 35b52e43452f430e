"""Counting, summing, extremes, and the aggregates that follow an order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from sqlglot import exp

from transpiler.emit.aggregates import NotAnalytic, Rows
from transpiler.emit.ordering import Key, identity_text
from transpiler.emit.sql import (
    BIT_AND,
    Elements,
    Sql,
    and_,
    binary,
    cast,
    fn,
    if_,
    named,
    ordered,
    sql,
    struct,
    widened,
    word,
    words,
)
from transpiler.emit.values import Unsupported, Value, unmatched
from transpiler.functions.aggregates_picks import first_by_standing
from transpiler.functions.casts import stored
from transpiler.functions.operators import may_be_nan
from transpiler.registry import aggregate, macros, resolved
from transpiler.types import (
    ANY,
    BIGINT,
    BOOLEAN,
    DOUBLE,
    EXACT,
    INT64S,
    INTEGER_RANGES,
    LISTS,
    NESTED,
    SCALARS,
    STRUCTS,
    VARCHAR,
    Type,
    storage,
)

_NARROW = INT64S - {"BIGINT"}
_VALUES = ANY - LISTS

resolved("count_if countif", __name__)
macros("wavg weighted_avg geomean geometric_mean", __name__)


@aggregate("count_star", strict=True, handles_null=True)
def count_rows(rows: Rows) -> Sql:
    counted = rows.call("COUNT", word("*")) if rows.keep is None else rows.call("COUNTIF", rows.keep)
    return counted.knowing(nullable=False)


@aggregate("count", ANY, strict=True, distinct=True)
def _count(rows: Rows, x: Value) -> Sql:
    counted = if_(x.is_null(), None, identity_text(x)) if rows.distinct and x.type.id in NESTED else x
    return rows.call("COUNT", counted, distinct=rows.distinct).knowing(nullable=False)


@aggregate("sum", BOOLEAN)
def _sum_booleans(rows: Rows, x: Value) -> Sql:
    return widened(rows.call("SUM", cast(x, "INT64")), "BIGNUMERIC", "INT64")


def _exact_sum(rows: Rows, x: Value) -> tuple[Sql, str]:
    """The sum and its GoogleSQL type. 64-bit integers are widened first, as DuckDB's sum has 128 bits."""
    held_as = storage(x.type)
    if held_as == "INT64" and _NARROW.isdisjoint((x.type.id, (x.cast_from or x.type).id)):
        return rows.call("SUM", cast(x, "BIGNUMERIC"), distinct=rows.distinct), "BIGNUMERIC"
    return rows.call("SUM", x, distinct=rows.distinct), held_as


@aggregate("sum", EXACT, strict=True, distinct=True)
def _sum_exact(rows: Rows, x: Value, *, returns: Type) -> Sql:
    return stored(*_exact_sum(rows, x), returns)


@aggregate("sum", DOUBLE, strict=True, distinct=True)
@aggregate("fsum kahan_sum sumkahan", DOUBLE, distinct=True)
def _sum(rows: Rows, x: Value) -> Sql:
    return rows.call("SUM", x, distinct=rows.distinct)


@aggregate("avg mean", EXACT | {"DOUBLE"}, strict=True, distinct=True)
@aggregate("favg", DOUBLE, distinct=True)
def average(rows: Rows, x: Value) -> Sql:
    """GoogleSQL's AVG keeps a running mean, which loses digits of large integers and makes NaN of an infinity."""
    count = rows.call("COUNT", x, distinct=rows.distinct)
    if x.type == DOUBLE:
        return _sum(rows, x) / count
    total, held_as = _exact_sum(rows, x)
    if held_as == "INT64":
        return total / count
    return cast((total if held_as == "BIGNUMERIC" else cast(total, "BIGNUMERIC")) / count, "FLOAT64")


@aggregate("max", SCALARS, strict=True, distinct=True)
def _max(rows: Rows, x: Value) -> Sql:
    return rows.call("MAX", x)


@aggregate("min", SCALARS, strict=True, distinct=True)
def _min(rows: Rows, x: Value) -> Sql:
    """In GoogleSQL one NaN makes the minimum NaN."""
    if may_be_nan(x):
        return fn.IFNULL(rows.call("MIN", if_(fn.IS_NAN(x), None, x)), rows.call("MIN", x))
    return rows.call("MIN", x)


def _plain(name: str) -> Callable[[Rows, Value], Sql]:
    return lambda rows, x: rows.call(name, x)


aggregate("bool_and", BOOLEAN, distinct=True)(_plain("LOGICAL_AND"))
aggregate("bool_or", BOOLEAN, distinct=True)(_plain("LOGICAL_OR"))


def _bitwise(name: str, is_set: Callable[[Sql, Sql], Sql]) -> Callable[[Rows, Value], Sql]:
    """BigQuery has these as no window functions, so a long frame counts each bit: `is_set(ones, count)`."""

    def translate(rows: Rows, x: Value) -> Sql:
        if rows.over is None:
            return rows.call(name, x)
        if rows.over.frame.has_few_rows:
            raise NotAnalytic
        bounds = INTEGER_RANGES[x.type.id]
        weights = [1 << bit for bit in range((bounds.stop - 1).bit_length())] + [bounds.start] * (bounds.start < 0)

        def assembled(count: Sql) -> Sql:
            ones = (rows.call("COUNTIF", binary(exp.BitwiseAnd, BIT_AND, x, each).ne(0)) for each in weights)
            bits = (if_(is_set(each, count), weight, 0) for each, weight in zip(ones, weights, strict=True))
            return if_(count > 0, reduce(Sql.__add__, bits))

        return named(rows.call("COUNT", x), assembled)

    return translate


aggregate("bit_and", INT64S)(_bitwise("BIT_AND", Sql.eq))
aggregate("bit_or", INT64S)(_bitwise("BIT_OR", lambda ones, count: ones > 0))
aggregate("bit_xor", INT64S)(_bitwise("BIT_XOR", lambda ones, count: fn.MOD(ones, 2).eq(1)))


def _gathered(rows: Rows, x: Value, order: Sequence[Key], keep: Sequence[Sql], limit: int | None = None) -> Sql:
    """An array of structs around `x`: a struct carries a NULL or a list, and a NULL struct drops a row."""
    row = struct([("v", x)])
    keep = [*keep, *([] if rows.keep is None else [rows.keep])]
    return rows.call(
        "ARRAY_AGG", if_(and_(keep), row) if keep else row, ignore_nulls=bool(keep), order=order, limit=limit
    )


def _first_of(rows: Rows, x: Value, order: Sequence[Key], *keep: Sql) -> Sql:
    conditions = [*keep, *([] if rows.keep is None else [rows.keep])]

    def kept(value: Sql) -> Sql:
        return if_(and_(conditions), value) if conditions else value

    if rows.aids:
        found = first_by_standing(rows, x, kept(rows.aids[0]))
    elif over := rows.partition:
        found = over.framed(words("FIRST_VALUE(", kept(struct([("v", x)])), " IGNORE NULLS)"), order=list(order)).field(
            "v"
        )
    else:
        found = _gathered(rows, x, order, keep, 1).at(0).field("v")
    return found.knowing(sparse=x.sparse)


def _reversed(order: Sequence[Key]) -> list[Key]:
    return [Key(key.value, not key.descending, not key.nulls_first) for key in order]


@aggregate("first arbitrary", ANY, handles_null=True, order="required")
def _first(rows: Rows, x: Value) -> Sql:
    return _first_of(rows, x, rows.order)


@aggregate("last", ANY, handles_null=True, order="required")
def _last(rows: Rows, x: Value) -> Sql:
    return _first_of(rows, x, _reversed(rows.order))


@aggregate("any_value", ANY, order="optional")
def _any_value(rows: Rows, x: Value) -> Sql:
    if not rows.order and not x.nullable:
        return rows.call("ANY_VALUE", x).knowing(sparse=x.sparse)
    if not rows.order and x.type.id in SCALARS:  # ANY_VALUE may pick a NULL
        return rows.call("MAX", x)
    return _first_of(rows, x, rows.order, x.not_null())


def _how_many(count: Value) -> int:
    if not isinstance(number := count.constant("The count"), int) or number < 1:
        raise Unsupported("The count must be positive.")
    return number


def _unwrapped(rows: Sql, x: Value) -> Sql:
    """The values of a gathered array, which is NULL if there were none."""

    def values(gathered: Sql) -> Sql:
        each = Elements(gathered)
        return if_(gathered.is_null(), None, each.collect(each.value.field("v")))

    return named(rows, values).knowing(sparse=x.nullable or (x.type.id in NESTED and x.sparse))


def _has_ties(key: Value, gathered: Sql) -> Sql:
    each = Elements(gathered)
    text = identity_text(key.standing_for(each.value.field("v")))
    return each.select(words("COUNT(DISTINCT ", text, ")") < words("COUNT(*)"))


def _by_key(name: str, aliases: str, descending: bool) -> None:
    def keys(rows: Rows, key: Value) -> list[Key]:
        return [Key(key.present(), descending), *rows.order]

    @aggregate(f"{name} {aliases}", ANY, _VALUES, handles_null=True, order="ties")
    def extreme(rows: Rows, x: Value, key: Value) -> Sql:
        return _first_of(rows, x, keys(rows, key), x.not_null(), key.not_null())

    @aggregate(f"{name}_null", ANY, _VALUES, handles_null=True, order="ties")
    def extreme_or_null(rows: Rows, x: Value, key: Value) -> Sql:
        return _first_of(rows, x, keys(rows, key), key.not_null())

    @aggregate(f"{name}_nulls_last", ANY, _VALUES, handles_null=True, order="ties")
    def extreme_of_all(rows: Rows, x: Value, key: Value) -> Sql:
        return _first_of(rows, x, [Key(key, descending), *rows.order])

    @aggregate(name, _VALUES, _VALUES, BIGINT, handles_null=True)
    def extremes(rows: Rows, x: Value, key: Value, count: Value) -> Sql:
        keep, most = (x.not_null(), key.not_null()), _how_many(count)
        found = _unwrapped(_gathered(rows, x, keys(rows, key), keep, most), x.present())
        if not rows.order:
            return found
        # An order promises one answer, and DuckDB's for tied keys follows the shape of its heap.
        leading = _gathered(rows, key, keys(rows, key), keep, most + 1)
        return if_(named(leading, partial(_has_ties, key)), unmatched(sql(f"tied keys in {name}")), found).knowing(
            sparse=found.sparse
        )

    @aggregate(name.removeprefix("arg_"), STRUCTS)
    def extreme_struct(rows: Rows, x: Value) -> Sql:
        return _first_of(rows, x, [Key(x, descending)], x.not_null())

    @aggregate(name.removeprefix("arg_"), SCALARS - {"INTERVAL"}, BIGINT)
    def extreme_values(rows: Rows, x: Value, count: Value) -> Sql:
        found = rows.call(
            "ARRAY_AGG", x, ignore_nulls=True, order=[Key(x.present(), descending)], limit=_how_many(count)
        )
        return found.knowing(sparse=False)


_by_key("arg_max", "argmax max_by", descending=True)
_by_key("arg_min", "argmin min_by", descending=False)


@aggregate("list array_agg", _VALUES, handles_null=True, order="required")
def _list(rows: Rows, x: Value) -> Sql:
    if rows.keep is not None and not x.nullable:
        return rows.call("ARRAY_AGG", rows.kept(x), ignore_nulls=True, order=rows.order).knowing(
            sparse=x.type.id in NESTED and x.sparse
        )
    if rows.keep is not None:
        return _unwrapped(_gathered(rows, x, rows.order, ()), x)
    return rows.call("ARRAY_AGG", x, order=rows.order).knowing(sparse=x.nullable or (x.type.id in NESTED and x.sparse))


@aggregate("mode", SCALARS - {"INTERVAL"}, order="required")
def _mode(rows: Rows, x: Value) -> Sql:
    """Of equally frequent values, the one that comes first."""

    def commonest(gathered: Sql) -> Sql:
        each = Elements(gathered)
        order = [ordered(fn.COUNT(word("*")), descending=True), fn.MIN(each.offset)]
        return each.select(each.value, group=[each.value], order=order, limit=1)

    return named(rows.call("ARRAY_AGG", x, ignore_nulls=True, order=rows.order), commonest)


@aggregate("string_agg group_concat listagg", VARCHAR, VARCHAR, distinct=True, order="required")
def _string_agg(rows: Rows, x: Value, separator: Value | None = None) -> Sql:
    between = "," if separator is None else separator.constant("The separator")
    if between is None:
        raise Unsupported("The separator is NULL.")
    order = (
        [Key(x.present(), key.descending, not key.descending) for key in rows.order[:1]]
        if rows.distinct
        else rows.order
    )
    return rows.call("STRING_AGG", x, between, distinct=rows.distinct, order=order)
