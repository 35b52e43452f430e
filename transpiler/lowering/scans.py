"""Lowers the read of a table, with the order and the tiebreak that it declares."""

from __future__ import annotations

from transpiler.binding import nodes
from transpiler.binding.values import from_arrow
from transpiler.catalog import check_readable
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Constant, Expression, SortKey, integer
from transpiler.lowering.lowered import Lowered, Tiebreak, then_by
from transpiler.tables import OrderKey, Table
from transpiler.types import BIGINT, Type, of_arrow


def scan(node: nodes.Get, table: Table, path: tuple[str, ...]) -> Lowered:
    """DuckDB's positions count the visible columns."""
    fields, positions = table.columns, table.positions
    visible = [index for index, (name, _) in enumerate(fields) if name not in table.hidden]
    types = dict(zip(visible, node.returned_types, strict=True))
    asked = [None if each.index == nodes.UNSET else visible[each.index] for each in node.column_indexes]
    declared = [*table.order_keys, *map(OrderKey, table.tiebreak)]
    needed = {index for index in asked if index is not None} | {positions[key.column.lower()] for key in declared}

    def type_of(index: int) -> Type:
        if table.types:
            return table.types[index]
        return nodes.read_type(types[index]) if index in types else of_arrow(table.schema.types[index])

    columns = {index: Column(fields[index][0], type_of(index), fields[index][1]) for index in sorted(needed)}
    keys: tuple[SortKey, ...] = ()
    for name, descending, nulls_first in declared:
        keys = then_by(keys, (SortKey(columns[positions[name.lower()]], descending, nulls_first),))
    ordered = bool(table.row_order)
    partition = table.partition and fields[positions[table.partition.lower()]][0]
    read = rel.Read(path, list(columns.values()), stored=bool(table.types), partition=partition)
    relation = read if table.rows is None else _values(table, columns)
    result = Lowered(relation, [], keys * ordered, ordered, Tiebreak(keys, bool(keys), bool(keys), ordered))
    if isinstance(relation, rel.Values) and not keys:
        result = numbered(relation)
    # The row id stands in where a query reads no column.
    result, picked = result.extended(integer(0) if index is None else columns[index] for index in asked)
    return result.over(result.relation, picked)


def numbered(values: rel.Values) -> Lowered:
    """Rows that travel with the query keep their order."""
    place = Column("position", BIGINT, nullable=False)
    rows = [[*row, integer(index)] for index, row in enumerate(values.rows)]
    order = (SortKey(place),) * (len(rows) > 1)
    return Lowered(rel.Values([*values.columns, place], rows), values.columns, order, True, Tiebreak(order, True))


def _values(table: Table, columns: dict[int, Column]) -> rel.Values:
    assert table.rows is not None
    check_readable(table, (column.name for column in columns.values()))
    cells: list[list[Expression]] = [
        [Constant(column.type, value) for value in from_arrow(table.rows.column(index), column.type)]
        for index, column in columns.items()
    ]
    return rel.Values(list(columns.values()), [[each[row] for each in cells] for row in range(table.rows.num_rows)])
