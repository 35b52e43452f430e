"""Checks that compare each row of a time series with the one before it in its group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import is_number, is_time, type_name
from gateway.checks.quality.metrics import Key, Metric, count_where, in_unit
from gateway.checks.quality.suite import Check, Ordered
from gateway.checks.quality.tables import CheckedTable
from gateway.core.text import sql_name, sql_text

_BUCKET_WIDTHS = (2**21, 2**42)
"""Whatever the spacing of 64-bit values, no step then sorts more than about four million distinct ones."""


def series_metric(check: Check, table: CheckedTable, keys: Sequence[Key], in_buckets: bool) -> Metric:
    """`in_buckets` is for an engine that gives a sort one worker."""
    kind, unit, argument = check.kind, check.measured_unit, getattr(check, check.kind)
    names = [argument.column, *argument.order] if isinstance(argument, Ordered) else [argument, argument]
    column, *order = map(table.column, names)
    _require_types(kind, column, order[0])
    if isinstance(argument, Ordered) and (column == order[0] or sql_name(column.name) in (key.sql for key in keys)):
        raise CheckError(f"{column.name} cannot be checked in an order or a group of its own.")
    times = [each for each in (*order, column, *table.columns) if pa.types.is_timestamp(each.type)]
    shown = list(dict.fromkeys(each.name for each in (*order, column, *times[:1])))
    value, sort = sql_name(column.name), [sql_name(name) for name in shown]
    live = " AND ".join(dict.fromkeys(f"{sql_name(each.name)} IS NOT NULL" for each in (column, *order)))
    series = _Series(check.name, [key.column for key in keys], _buckets(order[0]) if in_buckets else [])
    previous, following = series.neighbours(value, live, sort, both=kind == "stale")
    compared, counted = column, live
    if kind == "stale":
        compared, counted = order[0], f"{live} AND ({value} IS DISTINCT FROM {previous} OR {following} IS NULL)"
        previous, _ = series.neighbours(sort[0], counted, sort[:1])
    [step] = series.add(step=f"CASE WHEN {counted} THEN {_step(kind, compared, previous, unit)} END")

    rows = count_where(live)
    fields = {**{name: sql_name(name) for name in shown}, f"previous {compared.name}": previous}
    place = "{" + ", ".join(f"{sql_text(name)}: {sql}" for name, sql in fields.items()) + "}"
    if check.is_assertion:
        total, faulty, worst_first = f"CASE WHEN {rows} > 0 THEN coalesce(sum({step}), 0) END", f"{step} > 0", []
    else:
        crossings = [level.crossing_sql(step, unit, above_only=True) for level in check.levels.values() if level.above]
        total, faulty, worst_first = f"max({step})", " OR ".join(crossings), [f"{step} DESC"]
    found = faulty if check.is_assertion else f"{step} IS NOT NULL"
    metric = Metric(
        check.name,
        table,
        total,
        rows=faulty or None,
        layers=tuple(series.layers),
        at=f"first({place} ORDER BY {', '.join([*worst_first, *sort, previous])}) FILTER ({found})",
        covered=f"CASE WHEN {rows} = 1 THEN 0 ELSE count(*) END",  # a lone row has no step
    )
    return in_unit(metric, unit) if check.is_assertion else replace(metric, unit=unit)


def _require_types(kind: str, column: pa.Field, order: pa.Field) -> None:
    def require(field: pa.Field, holds: bool, wanted: str) -> None:
        if not holds:
            raise CheckError(f"`{kind}` needs {wanted}, but {field.name} is {type_name(field.type)}.")

    if kind in ("sequence", "jump"):
        require(column, is_number(column.type), "a number")
    if kind in ("gap", "stale"):
        require(order, is_time(order.type), "a date or a time")
    require(order, is_time(order.type) or is_number(order.type), "a number or a time to order by")


def _step(kind: str, column: pa.Field, previous: str, unit: str) -> str:
    value, is_float = sql_name(column.name), pa.types.is_floating(column.type)
    if kind in ("gap", "stale"):
        return f"(epoch_us({value}) - epoch_us({previous})) / 1e6"
    if kind == "sequence":
        whole = f"CAST({value} AS HUGEINT)" if pa.types.is_integer(column.type) else value
        return f"CASE WHEN {value} > {previous} THEN {whole} - {previous} - 1 END"
    if kind == "increasing":
        if is_float:  # to DuckDB, NaN is above every number
            return f"CASE WHEN isnan({value}) OR {value} < {previous} AND NOT isnan({previous}) THEN 1 END"
        return f"CASE WHEN {value} < {previous} THEN 1 END"
    now, before = (f"CAST({each} AS DOUBLE)" for each in (value, previous))
    # Rounded, or a move from 1.0 to 1.1 would be above 10%.
    move = f"round(abs({now} - {before}) * {100 if unit == 'percent' else 1} / abs({before}), 10)"
    return (
        f"CASE WHEN {previous} IS NULL THEN NULL WHEN NOT isfinite({now}) OR NOT isfinite({before}) THEN 'inf'::DOUBLE "
        f"WHEN {now} = {before} THEN 0 ELSE {move} END"
    )


def _buckets(order: pa.Field) -> list[str]:
    name = sql_name(order.name)
    if is_time(order.type) or pa.types.is_integer(order.type):
        return [f"{f'epoch_us({name})' if is_time(order.type) else name} // {width}" for width in _BUCKET_WIDTHS]
    return [f"floor(CAST({name} AS DOUBLE) * 1e6 / {width})" for width in _BUCKET_WIDTHS]


class _Series:
    """Collects the columns that must be computed, each layer from those before it."""

    def __init__(self, name: str, keys: Sequence[str], buckets: Sequence[str]) -> None:
        self._name, self._keys, self._buckets = name, keys, buckets
        self.layers: list[tuple[str, ...]] = []

    def add(self, **columns: str) -> list[str]:
        names = [sql_name(f"{name} {len(self.layers)} of {self._name}") for name in columns]
        self.layers.append(tuple(f"{sql} AS {name}" for sql, name in zip(columns.values(), names, strict=True)))
        return names

    def neighbours(self, value: str, among: str, order: Sequence[str], both: bool = False) -> tuple[str, str]:
        """The columns with `value` in the row before and, with `both`, in the row after.

        A row finds its neighbours in its own small bucket. Only those at a bucket's ends look again in a wider one,
        so a series is never sorted whole.
        """
        previous = following = "NULL"
        for level, bucket in enumerate([*self._buckets, None]):
            partition, sort = [*self._keys, f"({among})"], list(order)
            if level:
                at_end = f"({previous} IS NULL OR {following} IS NULL)"
                partition += [at_end, f"CASE WHEN {at_end} THEN {bucket or 0} ELSE {self._buckets[0]} END"]
                sort.append(f"{previous} IS NOT NULL")  # of two equal rows, the first of its bucket stays first
            elif bucket:
                partition.append(bucket)
            over = f"({value}) OVER (PARTITION BY {', '.join(partition)} ORDER BY {', '.join(sort)})"
            found = {"previous": f"coalesce({previous}, lag{over})" if level else f"lag{over}"}
            if bucket or both:
                found["following"] = f"coalesce({following}, lead{over})" if level else f"lead{over}"
            previous, following = [*self.add(**found), "NULL"][:2]
        return previous, following
