"""The values that each column can have on the rows that matter, and from them a filter at each partitioned scan.

A bound may be wider than exact and is never narrower. The analysis is loaded only once a plan needs it.

- `spans`, `rules` and `terms`: sets of values, and how a function maps them in both directions.
- `logic`, `numbers`, `times` and `text`: the table of functions. Of any other, nothing is known.
- `knowledge` solves the conditions on one row, `flow` carries the result through the plan, and `scans` writes it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from transpiler.ir.expressions import Expression, columns_in
from transpiler.ir.relations import Read, Relation, Root

if TYPE_CHECKING:
    from transpiler.passes.bounds.spans import Spans


def add_bounds(root: Root) -> Root:
    """Adds a bare comparison of the partition column with literals to each scan, and keeps the query's own filters."""
    if not any(isinstance(node, Read) and node.partition for node in root.nodes):
        return root
    from transpiler.passes.bounds.scans import with_bounds

    return with_bounds(root)


def known_range(root: Root, relation: Relation, expression: Expression) -> Spans:
    """The values that the expression can have on those rows of the relation that the answer depends on.

    Integers, dates and times are numbered as a `Constant` holds them. An end that is not known lies at or beyond the
    end of the type's values: compare it with `scans.whole`.
    """
    from transpiler.passes.bounds.flow import Flow

    flow = Flow(root, columns_in([expression]))
    return flow.at(relation).of(flow.terms.of(expression))


def scans_bounded_by(root: Root, relation: Relation, expression: Expression) -> list[Read]:
    """The partitioned scans that would get a narrower bound if the expression's value at the relation were known."""
    from transpiler.passes.bounds.scans import narrowed_by

    return narrowed_by(root, relation, expression)
