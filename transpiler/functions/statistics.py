"""Dispersion, correlation, regression and moments, with DuckDB's answers for one row and for no spread."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable

from transpiler.emit.aggregates import Rows
from transpiler.emit.sql import (
    Elements,
    Sql,
    bind,
    call,
    case,
    cast,
    fn,
    if_,
    let,
    named,
    struct,
    variable,
    word,
    words,
)
from transpiler.emit.values import Value, unmatched
from transpiler.functions.aggregates import average
from transpiler.functions.operators import may_be_nan
from transpiler.registry import aggregate
from transpiler.types import BIGINT, DOUBLE, SCALARS

_LN_2 = word("BIGNUMERIC '0.69314718055994530941723212145817656808'")
_HUGE = 1e140
"""Below this, no sum of squares overflows."""


def _spread(rows: Rows, name: str, *values: Value) -> Sql:
    """Raises on huge values, where DuckDB's running sums can overflow and BigQuery's do not."""

    def checked(x: Sql) -> Sql:
        return if_(fn.ABS(x).between(_HUGE, sys.float_info.max), unmatched(x), x)

    return rows.call(name, *(x if x.narrower is not None else let(x, checked) for x in values))


def _variance(rows: Rows, x: Value) -> Sql:
    """One row has no spread, even if it is NaN or infinite."""
    return if_(rows.call("COUNT", x).eq(1), 0, _spread(rows, "VAR_POP", x))


aggregate("var_pop", DOUBLE)(_variance)
aggregate("stddev_pop", DOUBLE)(lambda rows, x: fn.SQRT(_variance(rows, x)))
aggregate("var_samp variance", DOUBLE)(lambda rows, x: _spread(rows, "VAR_SAMP", x))
aggregate("stddev_samp stddev", DOUBLE)(lambda rows, x: fn.SQRT(_spread(rows, "VAR_SAMP", x)))
aggregate("sem", DOUBLE)(lambda rows, x: fn.SQRT(_spread(rows, "VAR_POP", x) / rows.call("COUNT", x)))


def _paired(x: Value, other: Value) -> Value:
    """`x`, on the rows that have both values."""
    return Value(if_(other.is_null(), None, x), DOUBLE) if other.nullable else x


@aggregate("regr_count", DOUBLE, DOUBLE)
def _pairs(rows: Rows, y: Value, x: Value) -> Sql:
    return rows.call("COUNT", _paired(y, x))


def _covariance(name: str) -> Callable[[Rows, Value, Value], Sql]:
    def translate(rows: Rows, y: Value, x: Value) -> Sql:
        """DuckDB's running update leaves an infinity, not NaN, if the frame's only infinite value is its last x."""
        covariance = _spread(rows, name, y, x)
        if rows.over is None or rows.pieces or not rows.over.order or not may_be_nan(x):
            return covariance
        complete = if_(x.not_null() & y.not_null(), struct([("x", x), ("y", y)]))
        last = rows.over.framed(words("LAST_VALUE(", complete, " IGNORE NULLS)"), order=rows.over.order)
        spoilt = rows.call("COUNTIF", fn.IS_NAN(x * 0 + y * 0)).eq(1)
        mean = average(rows, _paired(y, x))
        infinite = spoilt & fn.IS_INF(last.field("x")) & covariance.not_null()
        return if_(infinite, last.field("x") * (last.field("y") - mean), covariance)

    return translate


aggregate("covar_pop", DOUBLE, DOUBLE)(_covariance("COVAR_POP"))
aggregate("covar_samp", DOUBLE, DOUBLE)(_covariance("COVAR_SAMP"))


def _lacking_spread(rows: Rows, y: Value, x: Value) -> tuple[Sql, Sql]:
    return _variance(rows, _paired(x, y)).eq(0), _variance(rows, _paired(y, x)).eq(0)


@aggregate("corr", DOUBLE, DOUBLE)
def _correlation(rows: Rows, y: Value, x: Value) -> Sql:
    """A variance is also zero where it underflows."""
    no_x, no_y = _lacking_spread(rows, y, x)
    return if_(no_x | no_y, math.nan, rows.call("CORR", y, x))


@aggregate("regr_slope", DOUBLE, DOUBLE)
def _slope(rows: Rows, y: Value, x: Value) -> Sql:
    covariance, variance = _spread(rows, "COVAR_POP", y, x), _variance(rows, _paired(x, y))
    return let(variance, lambda spread: if_(spread.eq(0), math.nan, covariance / spread))


@aggregate("regr_intercept", DOUBLE, DOUBLE)
def _intercept(rows: Rows, y: Value, x: Value) -> Sql:
    mean_y, mean_x = average(rows, _paired(y, x)), average(rows, _paired(x, y))
    return let(_slope(rows, y, x), lambda slope: if_(fn.IS_NAN(slope), None, mean_y - slope * mean_x))


@aggregate("regr_r2", DOUBLE, DOUBLE)
def _determination(rows: Rows, y: Value, x: Value) -> Sql:
    no_x, no_y = _lacking_spread(rows, y, x)
    return case((no_x, None), (no_y, 1), otherwise=fn.POW(rows.call("CORR", y, x), 2))


aggregate("regr_avgx", DOUBLE, DOUBLE)(lambda rows, y, x: average(rows, _paired(x, y)))
aggregate("regr_avgy", DOUBLE, DOUBLE)(lambda rows, y, x: average(rows, _paired(y, x)))
aggregate("regr_sxx", DOUBLE, DOUBLE)(lambda rows, y, x: _pairs(rows, y, x) * _variance(rows, _paired(x, y)))
aggregate("regr_syy", DOUBLE, DOUBLE)(lambda rows, y, x: _pairs(rows, y, x) * _variance(rows, _paired(y, x)))
aggregate("regr_sxy", DOUBLE, DOUBLE)(lambda rows, y, x: _pairs(rows, y, x) * _covariance("COVAR_POP")(rows, y, x))


def _from_moments(highest: int, formula: Callable[[Sql, Sql, Sql], Sql]) -> Callable[[Rows, Value], Sql]:
    """`formula(n, m2, m_highest)` of central moments. Plain sums of powers would lose every digit of a price."""

    def about(centre: Sql, rows: Rows, x: Sql) -> Sql:
        """The centre lies among the values, so that equal values have no spread at all."""
        n, mean, *higher = names = [variable() for _ in range(highest + 1)]
        sums = (rows.call("SUM", fn.POW(x - centre, power)) / n for power in range(1, highest + 1))
        m2 = higher[0] - mean * mean
        if highest == 3:
            top = higher[1] - mean * (3 * higher[0] - 2 * mean * mean)
        else:
            top = higher[2] - mean * (4 * higher[1] - mean * (6 * higher[0] - 3 * mean * mean))
        return bind(zip(names, [rows.call("COUNT", x), *sums], strict=True), formula(n, m2, top))

    def of_array(values: Sql) -> Sql:
        each = Elements(values)
        return each.select(about(values.at(0), Rows(), each.value))

    def translate(rows: Rows, x: Value) -> Sql:
        if rows.aids:
            return about(rows.aids[0], rows, x)
        return named(rows.call("ARRAY_AGG", x, ignore_nulls=True), of_array)

    return translate


def _skewness(n: Sql, m2: Sql, m3: Sql) -> Sql:
    return if_((n > 2) & (m2 > 0), fn.SQRT(n * (n - 1.0)) / (n - 2) * m3 / fn.POW(m2, 1.5))


def _kurtosis(n: Sql, m2: Sql, m4: Sql) -> Sql:
    return if_((n > 3) & (m2 > 0), (n - 1) * ((n + 1) * m4 / (m2 * m2) - 3 * (n - 1)) / ((n - 2.0) * (n - 3)))


aggregate("skewness", DOUBLE)(_from_moments(3, _skewness))
aggregate("kurtosis", DOUBLE)(_from_moments(4, _kurtosis))
aggregate("kurtosis_pop", DOUBLE)(_from_moments(4, lambda n, m2, m4: if_(m2 > 0, m4 / (m2 * m2) - 3)))


@aggregate("product", DOUBLE)
def _product(rows: Rows, x: Value) -> Sql:
    """Logarithms are summed to 38 places, so that a product which a DOUBLE can hold comes out exactly."""

    def logarithm(size: Sql) -> Sql:
        """BIGNUMERIC has not the range of a DOUBLE, so a power of two is set aside."""
        return named(
            cast(fn.LEAST(fn.FLOOR(fn.LOG(size, 2)), 1023), "INT64"),
            lambda twos: fn.LN(cast(size / fn.POW(2, twos), "BIGNUMERIC")) + twos * _LN_2,
        )

    def exponential(total: Sql) -> Sql:
        def scaled(twos: Sql) -> Sql:
            digits = cast(fn.EXP(total - twos * _LN_2), "FLOAT64")
            return fn.IFNULL(fn.SAFE_MULTIPLY(digits, call("SAFE.POW", 2, twos)), math.inf)

        return named(cast(fn.FLOOR(total / _LN_2), "INT64"), scaled)

    size = fn.ABS(x)
    is_ordinary = (size > 0) & (size < math.inf)
    total = rows.call("SUM", if_(is_ordinary, let(size, logarithm)))
    extreme = rows.call("SUM", case((is_ordinary, 0), (x.eq(0), -math.inf), otherwise=size))
    sign = if_(fn.MOD(rows.call("COUNTIF", fn.IEEE_DIVIDE(1, x) + fn.SIGN(x) < 0), 2).eq(1), -1, 1)
    return sign * named(extreme, lambda extreme: if_(extreme.eq(0), named(total, exponential), fn.EXP(extreme)))


def _growing_entropy(rows: Rows, copy: Value) -> Sql:
    """The nth copy of a value adds what n log n has grown by."""
    grown = rows.call("SUM", copy * fn.LOG(copy, 2) - (copy - 1) * fn.LOG(fn.GREATEST(copy - 1, 1), 2))
    varies = rows.call("COUNTIF", copy.eq(1)) > 1
    return named(rows.call("COUNT", copy), lambda count: if_(varies, fn.LOG(count, 2) - grown / count, 0))


@aggregate("entropy", SCALARS)
def _entropy(rows: Rows, x: Value) -> Sql:
    if len(rows.aids) == 2:  # how many rows have this value, and how many have any
        alike, count = rows.aids
        return fn.IFNULL(rows.call("SUM", if_(x.not_null(), fn.LOG(count / alike, 2))) / rows.call("COUNT", x), 0)
    if rows.aids:
        return _growing_entropy(rows, Value(if_(x.not_null(), rows.aids[0]), BIGINT))

    def of(values: Sql) -> Sql:
        each = Elements(values)
        shares = Elements(words("ARRAY", each.select(words("COUNT(*)") / fn.ARRAY_LENGTH(values), group=[each.value])))
        return shares.select(fn.IFNULL(fn.SUM(shares.value * fn.LOG(1 / shares.value, 2)), 0))

    return named(rows.call("ARRAY_AGG", x, ignore_nulls=True), of)
