"""DuckDB 2.0's serialised plan, field by field. Decoding fails on any node, field or value not declared here.

`Empty`, `None` and `Literal` fields are features that we do not translate. `Ignored` ones cannot change the rows.
"""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import Raw

from transpiler.types import Type

Ignored = Raw
Empty = tuple[()]
UNSET = 2**64 - 1
_ABSENT = Raw(b"null")


class Node(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, gc=False):
    pass


class Path(Node):
    path: list[str]


class Value(Node):
    type: Raw
    is_null: bool
    value: Any = None


class _Expression(Node, tag_field="expression_class", kw_only=True):
    type: str
    alias: str
    query_location: int
    query_location_length: int


class Ref(_Expression, tag="BOUND_REF", kw_only=True):
    return_type: Ignored
    index: int


class Binding(Node):
    table_index: int
    column_index: int


class ColumnRef(_Expression, tag="BOUND_COLUMN_REF", kw_only=True):
    return_type: Ignored
    binding: Binding
    depth: Literal[0]
    position: int = UNSET
    """Not DuckDB's: `positions.resolve` sets it."""


class Constant(_Expression, tag="BOUND_CONSTANT", kw_only=True):
    value: Value


class FunctionData(Node):
    try_cast: bool = False
    lower_inclusive: Literal[True] = True
    upper_inclusive: Literal[True] = True
    desc: bool = False
    has_initial: Literal[False] = False
    default_collation: Literal[""] = ""
    # These repeat the name, the arguments or the return type, or only choose whether DuckDB raises.
    is_grade_up: Ignored = _ABSENT
    is_default_cast: Ignored = _ABSENT
    check_overflow: Ignored = _ABSENT
    return_type: Ignored = _ABSENT
    arguments: Ignored = _ABSENT
    variable_return_type: Ignored = _ABSENT
    lambda_expr: Ignored = _ABSENT
    has_index: Ignored = _ABSENT
    stype: Ignored = _ABSENT
    part_codes: Ignored = _ABSENT
    tz_setting: Ignored = _ABSENT
    cal_setting: Literal["gregorian"] = "gregorian"
    order: Ignored = _ABSENT
    separator: Ignored = _ABSENT
    quantiles: list[Value] | None = None
    bind_data: Ignored = _ABSENT
    order_type: Ignored = _ABSENT
    null_order: Ignored = _ABSENT
    child_type: Ignored = _ABSENT
    sort_key: Ignored = _ABSENT


class _Call(_Expression, kw_only=True):
    return_type: Raw
    children: list[Expression]
    qname: Path | None = None
    function_data: FunctionData | None = None
    named_arguments: list[str] = []
    arguments: Ignored = _ABSENT
    has_serialize: Ignored = _ABSENT
    positional_arguments: Ignored = _ABSENT


class Function(_Call, tag="BOUND_FUNCTION", kw_only=True):
    is_operator: Ignored


class Operator(_Expression, tag="BOUND_OPERATOR", kw_only=True):
    return_type: Raw
    children: list[Expression]


class Conjunction(_Expression, tag="BOUND_CONJUNCTION", kw_only=True):
    children: list[Expression]


class CaseCheck(Node):
    when_expr: Expression
    then_expr: Expression


class Case(_Expression, tag="BOUND_CASE", kw_only=True):
    return_type: Raw
    case_checks: list[CaseCheck]
    else_expr: Expression


class Lambda(_Expression, tag="BOUND_LAMBDA", kw_only=True):
    return_type: Ignored
    lambda_expr: Expression
    captures: Empty
    parameter_count: int
    parameter_names: Ignored


Expression = Ref | ColumnRef | Constant | Function | Operator | Conjunction | Case | Lambda


class Order(Node):
    type: Literal["ASCENDING", "DESCENDING"]
    null_order: Literal["NULLS FIRST", "NULLS LAST"]
    expression: Expression


class Orders(Node):
    orders: list[Order]


class AggregateCall(_Call, tag="BOUND_AGGREGATE", kw_only=True):
    aggregate_type: Literal["DISTINCT", "NON_DISTINCT"]
    filter: Expression | None
    order_bys: Orders | None
    state_export: Literal["NONE"]


class WindowCall(_Call, tag="BOUND_WINDOW", kw_only=True):
    partitions: list[Expression]
    orders: list[Order]
    filters: Expression | None
    ignore_nulls: bool
    start: str
    end: str
    start_expr: Expression | None
    end_expr: Expression | None
    offset_expr: None
    default_expr: None
    exclude_clause: Literal["NO_OTHER", "CURRENT_ROW", "GROUP", "TIES"]
    distinct: bool
    arg_orders: list[Order]
    # Notes for printing the frame again; start_expr and end_expr decide it.
    sql_range_start: Ignored
    sql_range_end: Ignored
    sql_range_order_type: Ignored
    sql_range_start_boundary: Ignored
    sql_range_end_boundary: Ignored
    sql_range_order_casts: Ignored


class UnnestCall(_Expression, tag="BOUND_UNNEST", kw_only=True):
    return_type: Raw
    child: Expression


class _Relation(Node, tag_field="type", kw_only=True):
    children: list[Relation]


class ColumnIndex(Node):
    index: int
    child_indexes: Empty
    index_type: Literal["FULL_READ"]
    type: Ignored
    field: Literal[""]
    has_index: Literal[True]


class TableFilters(Node):
    filters: Empty
    multi_column_filters: Empty


class ScanData(Node):
    qualified_name: Path
    is_index_scan: Literal[False]
    is_create_index: Literal[False]
    result_ids: Empty
    catalog: Ignored
    schema: Ignored
    table: Ignored


class ScanInfo(Node):
    file_filters: Literal[""]
    sample_options: None
    file_filter_expressions: None
    total_files: Ignored
    filtered_files: Ignored


class Get(_Relation, tag="LOGICAL_GET", kw_only=True):
    qname: Path
    returned_types: list[Raw]
    names: list[str]
    column_indexes: list[ColumnIndex]
    function_data: ScanData | None = None
    parameters: list[Value]
    input_table_types: list[Raw]
    projected_input: list[int]
    ordinality_idx: int
    table_filters: TableFilters
    extra_info: ScanInfo
    projection_ids: Empty
    named_arguments: Empty
    named_parameters: Empty
    scan_partition_indices: Empty
    row_group_order_options: None
    at_clause: None
    has_pushed_projection: Literal[False]
    table_index: int
    arguments: Ignored
    has_serialize: Ignored
    positional_arguments: Ignored
    input_table_names: Ignored
    source_ordinality: Ignored
    table_filters_by_projection: Ignored


class DummyScan(_Relation, tag="LOGICAL_DUMMY_SCAN", kw_only=True):
    table_index: int


class EmptyResult(_Relation, tag="LOGICAL_EMPTY_RESULT", kw_only=True):
    return_types: list[Raw]
    bindings: list[Binding]


class ExpressionGet(_Relation, tag="LOGICAL_EXPRESSION_GET", kw_only=True):
    expr_types: list[Raw]
    expressions: list[list[Expression]]
    table_index: int


class Projection(_Relation, tag="LOGICAL_PROJECTION", kw_only=True):
    expressions: list[Expression]
    table_index: int


class Filter(_Relation, tag="LOGICAL_FILTER", kw_only=True):
    expressions: list[Expression]
    projection_map: list[int]


class Aggregate(_Relation, tag="LOGICAL_AGGREGATE_AND_GROUP_BY", kw_only=True):
    expressions: list[AggregateCall]
    groups: list[Expression]
    grouping_sets: list[list[int]]
    grouping_functions: list[list[int]]
    group_index: int
    aggregate_index: int
    groupings_index: int
    distinct_validity: Ignored


class Distinct(_Relation, tag="LOGICAL_DISTINCT", kw_only=True):
    distinct_type: Literal["DISTINCT", "DISTINCT_ON"]
    distinct_targets: list[Expression]
    order_by: Orders | None


class Window(_Relation, tag="LOGICAL_WINDOW", kw_only=True):
    expressions: list[WindowCall]
    window_index: int


class Unnest(_Relation, tag="LOGICAL_UNNEST", kw_only=True):
    expressions: list[UnnestCall]
    unnest_index: int


class OrderBy(_Relation, tag="LOGICAL_ORDER_BY", kw_only=True):
    orders: list[Order]
    projections: list[int]


class LimitValue(Node):
    type: str
    constant_integer: int
    constant_percentage: float
    expression: Expression | None


class Limit(_Relation, tag="LOGICAL_LIMIT", kw_only=True):
    limit_val: LimitValue
    offset_val: LimitValue
    unpruned_offset: Ignored


class CrossProduct(_Relation, tag="LOGICAL_CROSS_PRODUCT"):
    pass


class JoinCondition(Node):
    """With no `right`, `left` is a whole condition over both sides."""

    left: Expression
    right: Expression | None
    comparison: str


class _Join(_Relation, kw_only=True):
    join_type: Literal["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "MARK", "SINGLE"]
    left_projection_map: list[int]
    right_projection_map: list[int]
    mark_index: int


class AnyJoin(_Join, tag="LOGICAL_ANY_JOIN", kw_only=True):
    condition: Expression


class ComparisonJoin(_Join, tag="LOGICAL_COMPARISON_JOIN", kw_only=True):
    conditions: list[JoinCondition]
    mark_types: list[Raw]
    duplicate_eliminated_columns: Empty
    delim_flipped: Literal[False]


class AsOfJoin(ComparisonJoin, tag="LOGICAL_ASOF_JOIN"):
    pass


class SetOperation(_Relation, kw_only=True):
    setop_all: bool
    column_count: Ignored
    table_index: int
    allow_out_of_order: Ignored


class Union(SetOperation, tag="LOGICAL_UNION"):
    pass


class Except(SetOperation, tag="LOGICAL_EXCEPT"):
    pass


class Intersect(SetOperation, tag="LOGICAL_INTERSECT"):
    pass


class Cte(_Relation, tag="LOGICAL_MATERIALIZED_CTE", kw_only=True):
    table_index: int
    ctename: str
    column_count: Ignored
    materialize: Ignored


class RecursiveCte(_Relation, tag="LOGICAL_RECURSIVE_CTE", kw_only=True):
    table_index: int
    ctename: str
    union_all: bool
    key_targets: Empty
    payload_aggregates: Empty
    ref_recurring: Literal[False]
    column_count: Ignored
    internal_types: Ignored


class CteRef(_Relation, tag="LOGICAL_CTE_REF", kw_only=True):
    cte_index: int
    bound_columns: list[str]
    is_recurring: Literal[False]
    chunk_types: list[Raw]
    table_index: int


Relation = (
    Get
    | DummyScan
    | EmptyResult
    | ExpressionGet
    | Projection
    | Filter
    | Aggregate
    | Distinct
    | Window
    | Unnest
    | OrderBy
    | Limit
    | CrossProduct
    | AnyJoin
    | ComparisonJoin
    | AsOfJoin
    | Union
    | Except
    | Intersect
    | Cte
    | RecursiveCte
    | CteRef
)


class _Plans(Node):
    error: Literal[False]
    plans: tuple[Projection]


_DECODER = msgspec.json.Decoder(_Plans)
_RENAMED = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ", "TUPLE": "STRUCT"}


def decode(text: str) -> Projection:
    with suppress(msgspec.DecodeError):
        return _DECODER.decode(text).plans[0]
    # DuckDB writes these bare, which JSON does not allow. Inside a string the quotes would be escaped.
    for word in ("NAN", "-NAN", "Infinity", "-Infinity"):
        text = text.replace(f'"value":{word}', f'"value":"{word}"')
    return _DECODER.decode(text).plans[0]


def read_type(raw: Raw) -> Type:
    return _read_type(bytes(raw))


@lru_cache(maxsize=1024)
def _read_type(serialised: bytes) -> Type:
    return _type(msgspec.json.decode(serialised))


def _type(node: dict[str, Any]) -> Type:
    """A type that we do not know keeps a name that no function accepts and BigQuery cannot store."""
    name, info = _RENAMED.get(node["id"], node["id"]), node["type_info"] or {}
    if info.get("alias") or info.get("collation"):
        return Type(info.get("alias") or f"{name} COLLATE {info['collation']}")
    if name == "DECIMAL":
        return Type(name, info["width"], info["scale"])
    if name == "LIST":
        return Type(name, children=(_type(info["child_type"]),))
    if name == "STRUCT":
        names = tuple(child["first"] for child in info["child_types"])
        children = tuple(_type(child["second"]) for child in info["child_types"])
        return Type(name, children=children, names=names if any(names) else ())
    return Type(name)
