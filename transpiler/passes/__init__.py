"""Every rewrite of the checked plan, in the order that they run: first OPTIMIZE, then LEGALIZE.

A pass is a function from a plan to a plan. It calls no other pass and leaves its input unchanged: see `ir/rebuild.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from transpiler.deadline import check_time
from transpiler.ir.relations import Root
from transpiler.passes import (
    asof,
    bounds,
    columns,
    correlations,
    filters,
    holistic,
    join_order,
    joins,
    own_aggregates,
    repeats,
    totals,
    twins,
    windows,
)

Pass = Callable[[Root], Root]

OPTIMIZE: list[Pass] = [
    twins.share_twin_aggregates,  # before filters make them differ
    filters.push_filters,
    bounds.add_bounds,
    correlations.join_subqueries_directly,  # after filters and bounds, which do not cross all that it makes
    own_aggregates.window_own_aggregates,
    join_order.avoid_cross_products,
]
"""What lowers the bill. Any of them can be left out, and the answer stays the same."""

LEGALIZE: list[Pass] = [
    joins.expand_subquery_joins,
    asof.expand_asof_joins,
    joins.give_joins_an_equality,
    totals.split_off_totals,
    windows.number_rows_and_groups,
    windows.number_duplicates,
    holistic.prepare_aggregates,
    holistic.prepare_windows,
    columns.drop_unused_columns,  # the expansions leave some, too
    repeats.compute_once,
]
"""What BigQuery needs to give DuckDB's answer."""

LOCALLY = [each for each in LEGALIZE if each not in (holistic.prepare_aggregates, holistic.prepare_windows)]
"""For a plan that is printed as DuckDB SQL, whose own aggregates are quicker."""


def run(passes: Iterable[Pass], root: Root) -> Root:
    for each in passes:
        check_time()
        root = each(root)
    return root
