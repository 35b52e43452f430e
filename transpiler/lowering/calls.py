"""Lowers aggregate and window calls, and gives each the order that its answer depends on."""

from __future__ import annotations

from msgspec.structs import replace

from transpiler.binding import nodes
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import (
    UP_TO_HERE,
    WHOLE,
    Bound,
    Call,
    Constant,
    Expression,
    Frame,
    Measure,
    SortKey,
    WindowCall,
    fingerprint,
    predicate,
)
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.lowered import Lowered, no_order
from transpiler.lowering.peers import Windowed, keeping_peers
from transpiler.lowering.ties import Ties
from transpiler.registry import find
from transpiler.types import list_of

_NAVIGATION = {"first": "first_value", "last": "last_value", "any_value": "first_value"}
_FRAMED = {"first_value", "last_value", "nth_value"}
_RANKS = {"rank", "percent_rank", "cume_dist"}


class CallLowering:
    def __init__(self, expressions: ExpressionLowering, ties: Ties) -> None:
        self._expressions = expressions
        self._ties = ties

    def aggregate(self, node: nodes.AggregateCall, source: Lowered, groups: tuple[Expression, ...]) -> Measure:
        orders = node.order_bys.orders if node.order_bys else []
        # The binder asks for a group's first interval, of which all are equal.
        all_equal = node.alias == "__collated_group" and node.query_location == nodes.UNSET
        name = "any_value" if all_equal else _name(node)
        measure = self._measure(node, name, node.aggregate_type == "DISTINCT", node.filter, orders, source)
        # Whether a list needs an order is decided where it is read.
        if not all_equal and (measure.name != "list" or measure.order or measure.distinct or source.fixed):
            self._order_rows(measure, (), source, groups, "optional" if measure.name == "list" else None)
        return measure

    def window(self, node: nodes.WindowCall, source: Lowered) -> Windowed:
        expressions, scope = self._expressions, source.columns
        name = _name(node) if node.type == "WINDOW_AGGREGATE" else node.type.removeprefix("WINDOW_").lower()
        name = "count_star" if name == "count" and not node.children else name
        measure = self._measure(node, name, node.distinct, node.filters, node.arg_orders, source)
        order = expressions.sort_keys(node.orders, scope)
        call = WindowCall(measure, expressions.lower_all(node.partitions, scope), order, ignore_nulls=node.ignore_nulls)
        ranks_in_frame = name in _RANKS and bool(measure.order)
        if find(name).kind == "aggregate" or name in _FRAMED or ranks_in_frame:
            call.frame = self._frame(node, order, source)
            call.exclude = node.exclude_clause.replace("NO_OTHER", "")
        if node.alias == "limit_rownum" and node.query_location == nodes.UNSET and not order:
            # A plain LIMIT in a correlated subquery: without a row order, any rows will do.
            follows_rows = source.tiebreak.is_row_order
            call.order = self._ties.settle("LIMIT", (), source, call.partition) if follows_rows else source.order
            return Windowed(call)
        # DuckDB sorts the rows into partitions, in which they all tie. A row order settles that as users expect.
        if call.partition and not order and not source.at_most_one_row and not source.tiebreak.is_row_order:
            source = replace(source, fixed=False)
        self._choose_navigation(call, source)
        counts_rows = call.frame.unit == "rows" and not call.frame.is_whole
        if find(measure.name).kind == "aggregate":
            self._order_rows(measure, order, source, call.partition)
        elif not (ranks_in_frame and not call.exclude):
            if measure.order or call.exclude:
                raise TranspilationError(name, "BigQuery has no ORDER BY or EXCLUDE for this function.")
            counts_rows = find(measure.name).order == "required"
        return self._order_window(call, source, name) if counts_rows else Windowed(call)

    def _measure(
        self,
        node: nodes.AggregateCall | nodes.WindowCall,
        name: str,
        distinct: bool,
        keep: nodes.Expression | None,
        orders: list[nodes.Order],
        source: Lowered,
    ) -> Measure:
        expressions, scope = self._expressions, source.columns
        args = expressions.lower_all(node.children, scope)
        if (data := node.function_data) and data.quantiles and name != "median":
            args = (args[0], self._fractions(data, listed=args[-1].type.id == "LIST"))
        condition = expressions.lower(keep, scope) if keep else None
        type_ = nodes.read_type(node.return_type)
        return Measure(find(name).name, args, type_, distinct, condition, expressions.sort_keys(orders, scope))

    def _fractions(self, data: nodes.FunctionData, *, listed: bool) -> Constant:
        """DuckDB computes with a quantile's fractions as they were written, though the argument is cast to DOUBLE."""
        fractions = [self._expressions.value(each) for each in data.quantiles or ()]
        if data.desc and not all(each.value for each in fractions):
            raise TranspilationError("quantile", "A descending quantile of zero is not translated.", hint="use max")
        values = tuple(-each.value if data.desc else each.value for each in fractions)
        return Constant(list_of(fractions[0].type), values) if listed else Constant(fractions[0].type, values[0])

    def _order_rows(
        self,
        measure: Measure,
        window_order: tuple[SortKey, ...],
        source: Lowered,
        within: tuple[Expression, ...],
        need: str | None = None,
    ) -> None:
        need = need or find(measure.name).order
        if need == "ignored":
            measure.order = ()
            return
        order = measure.order or window_order
        if measure.name == "mode" and not order:
            reason = "Among equally frequent values DuckDB picks by its own hash."
            raise TranspilationError("mode", reason, hint="add ORDER BY inside mode(): the first of them then wins")
        if measure.distinct:  # only the arguments are left to sort by
            arguments = {
                fingerprint(arg) for arg in measure.args if not isinstance(arg, Constant) or arg is measure.args[0]
            }
            measure.order = tuple(key for key in measure.order if fingerprint(key.expression) in arguments)
            if need == "required" and not measure.order and not source.at_most_one_row:
                raise no_order(measure.name, f"add ORDER BY inside {measure.name}(DISTINCT ...)")
        elif order or source.fixed or need != "required":
            compared = measure.args[1:2] if need == "ties" else ()
            measure.order = self._ties.settle(measure.name, order, source, within + compared)
        else:
            raise no_order(measure.name, f"add ORDER BY inside {measure.name}()")

    def _choose_navigation(self, call: WindowCall, source: Lowered) -> None:
        """first and first_value are one function: the first form sorts within the frame, the second is cheap."""
        measure = call.measure
        ties_in_range = call.frame.unit != "rows" and call.frame.has_offset and source.tiebreak.declared
        uneven = call.has_uneven_bounds(self._expressions.time_zone)
        sorts_itself = measure.order or measure.filter or measure.distinct or call.exclude or ties_in_range or uneven
        if measure.name in _NAVIGATION and not sorts_itself:
            if measure.name != "any_value" or call.order or (source.fixed and source.order) or source.tiebreak.declared:
                call.ignore_nulls = measure.name == "any_value"
                measure.name = _NAVIGATION[measure.name]
        elif measure.name in ("first_value", "last_value") and sorts_itself:
            measure.name = measure.name.removesuffix("_value")
            if call.ignore_nulls:
                measure.filter, call.ignore_nulls = predicate("is_not_null", measure.args[0]), False

    def _order_window(self, call: WindowCall, source: Lowered, name: str) -> Windowed:
        """More keys mean fewer peers, so they are added only where the peers do not count."""
        has_peers = call.frame.unit != "rows" or call.exclude in ("GROUP", "TIES")
        picks_any = name == "any_value" and call.frame.is_whole
        if not call.order and (has_peers or not (source.fixed or picks_any)) and not source.at_most_one_row:
            raise no_order(call.measure.name, "add ORDER BY inside OVER ()")
        if not has_peers:
            call.order = self._ties.settle(name, call.order, source, call.partition)
        elif call.exclude or call.frame.has_offset or not source.tiebreak.declared:
            self._ties.note(name, call.order, source, call.partition)
        else:
            return keeping_peers(call, self._ties.settle(name, call.order, source, call.partition))
        return Windowed(call)

    def _frame(self, node: nodes.WindowCall, order: tuple[SortKey, ...], source: Lowered) -> Frame:
        start, end = self._bound(node.start, node.start_expr, source), self._bound(node.end, node.end_expr, source)
        spelled = node.start + node.end
        frame = Frame("groups" if "GROUPS" in spelled else "range" if "RANGE" in spelled else "rows", start, end)
        if frame.is_whole or (frame.unit != "rows" and not order and not frame.has_offset):
            return WHOLE
        if _position(start) > _position(end):
            raise TranspilationError("WindowFrame", "BigQuery allows no frame that ends before it starts.")
        return frame._replace(unit="range") if frame.unit == "groups" and not frame.has_offset else frame

    def _bound(self, kind: str, node: nodes.Expression | None, source: Lowered) -> Bound:
        if kind.startswith("CURRENT_ROW"):
            return UP_TO_HERE.end
        side = WHOLE.start if "PRECEDING" in kind else WHOLE.end
        if node is None:
            return side
        lowered = self._expressions.lower(node, source.columns)
        offset = _range_offset(lowered) if kind.endswith("RANGE") else lowered
        if not isinstance(offset, Constant) or offset.value is None or _magnitude(offset) < 0:
            raise TranspilationError("WindowFrame", "BigQuery needs a constant offset that is not negative.")
        return side._replace(offset=offset)


def _name(node: nodes.AggregateCall | nodes.WindowCall) -> str:
    assert node.qname
    name = node.qname.path[-1].lower()
    return "sum" if name in ("count_if", "countif") else name  # the binder turns one into the other


def _range_offset(boundary: Expression) -> Expression | None:
    """DuckDB gives a RANGE bound as the sort key plus or minus the offset."""
    is_sum = isinstance(boundary, Call) and boundary.name in ("+", "-") and len(boundary.args) == 2
    return boundary.args[1] if isinstance(boundary, Call) and is_sum else None


def _magnitude(offset: Constant) -> float:
    if offset.type.id == "INTERVAL":
        months, days, micros = offset.value
        return float((months * 30 + days) * 86_400_000_000 + micros)
    return float(offset.value / 10**offset.type.scale)


def _position(bound: Bound) -> float:
    if bound.side == "current":
        return 0
    return (_magnitude(bound.offset) if bound.offset else float("inf")) * (-1 if bound.side == "preceding" else 1)
