"""SUMMARIZE, as one row of aggregates that DuckDB then lays out."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence

from gateway.core.text import sql_text
from gateway.sessions.local import Column

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_TIME = re.compile(r"DATE|TIME[A-Z_ ]*")
_ANY = re.compile(r".*", re.S)
_ORDERED = re.compile(f"{_NUMBER.pattern}|{_TIME.pattern}")
_MEAN_DATE = "make_timestamp_ns(({total} // {count} + (2 * ({total} % {count}) > {count})::INTEGER)::BIGINT)"
# Text that sorts as a list of texts does, which BigQuery can neither sort nor count.
_LIST_KEY = "array_to_string(list_transform({0}, lambda x: coalesce(hex(x) || '.', 'N')), '')"
_OF_TEXT_LISTS = {
    "min": f"arg_min({{0}}, {_LIST_KEY})",
    "max": f"arg_max({{0}}, {_LIST_KEY})",
    "approx_unique": f"count(DISTINCT {_LIST_KEY})",
}
# Each statistic: its type in the summary, the types that have it, and its aggregate as an estimate and exactly.
_STATISTICS = {
    "min": ("VARCHAR", _ANY, "min({})", None),
    "max": ("VARCHAR", _ANY, "max({})", None),
    "approx_unique": ("BIGINT", _ANY, "approx_count_distinct({})", "count(DISTINCT {})"),
    "avg": ("VARCHAR", _ORDERED, "avg({})", None),
    "std": ("VARCHAR", _NUMBER, "stddev({})", None),
    "q25": ("VARCHAR", _ORDERED, "approx_quantile({}, 0.25)", "quantile_disc({}, 0.25)"),
    "q50": ("VARCHAR", _ORDERED, "approx_quantile({}, 0.5)", "quantile_disc({}, 0.5)"),
    "q75": ("VARCHAR", _ORDERED, "approx_quantile({}, 0.75)", "quantile_disc({}, 0.75)"),
}


def summary(columns: Sequence[Column], wanted: Container[str] | None, *, estimates: bool) -> tuple[str, str]:
    """The aggregates over the columns by position, and the summary's rows in terms of their one row.

    A statistic that is not `wanted` is not computed.
    """
    aggregates, rows = ["count(*) AS n"], []

    def computed(aggregate: str, place: int) -> str:
        aggregates.append(f"{aggregate.format(f'#{place}')} AS s{len(aggregates)}")
        return f"s{len(aggregates) - 1}"

    for place, column in enumerate(columns, 1):
        fields = [f"column_name := {sql_text(column.name)}", f"column_type := {sql_text(column.type)}"]
        for name, (type_, types, estimate, exact) in _STATISTICS.items():
            is_needed = types.fullmatch(column.type) and (wanted is None or name in wanted)
            if is_needed and (name, column.type) == ("avg", "DATE"):  # in nanoseconds, which BigQuery lacks
                days, count = computed("sum({} - DATE '1970-01-01')", place), computed("count({})", place)
                fields.append(f"avg := {_MEAN_DATE.format(total=f'{days} * 86400000000000', count=count)}::VARCHAR")
                continue
            aggregate = estimate if estimates else exact or estimate
            if column.type == "VARCHAR[]":
                aggregate = _OF_TEXT_LISTS.get(name, aggregate)
            value = computed(aggregate, place) if is_needed else "NULL"
            fields.append(f'"{name}" := {value}::{type_}')
        share = f"CASE WHEN n > 0 THEN (1 - {computed('count({})', place)} / n) * 100 END"
        rows.append(f"struct_pack({', '.join(fields)}, count := n, null_percentage := ({share})::DECIMAL(9, 2))")
    return ", ".join(aggregates), f"unnest([{', '.join(rows)}], max_depth := 2)"
