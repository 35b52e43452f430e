"""Emits aggregate and window calls. What BigQuery cannot run directly runs over an array of the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from transpiler.emit.expressions import Scope, apply, emit
from transpiler.emit.frame_pieces import Piece, around_exclusion, by_length, merged
from transpiler.emit.frames import Over
from transpiler.emit.ordering import Key, identity_text, sort_keys
from transpiler.emit.sql import (
    Elements,
    Operand,
    Part,
    Sql,
    and_,
    bind,
    call,
    fn,
    if_,
    listed,
    sql,
    struct,
    variable,
    words,
)
from transpiler.emit.values import Unsupported, Value, of_constant
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Bound, Measure, SortKey, WindowCall, conjuncts, fingerprint, never_null
from transpiler.registry import Overload, find, find_overload
from transpiler.types import BIGINT, NESTED, row_of, storage


class NotAnalytic(Exception):
    """BigQuery cannot run this form of an aggregate OVER a window."""


class Rows(Struct, frozen=True):
    """The rows of one group or frame, as an aggregate's translation sees them."""

    distinct: bool = False
    order: Sequence[Key] = ()
    keep: Sql | None = None
    """The FILTER, for a translation that handles NULL. For the others it has already made the first argument NULL."""
    over: Over | None = None
    calls: list[Sql] = field(default_factory=list)
    aids: Sequence[Value] = ()
    """See `Measure.aids`. Without them, a translation that needs all rows at once gathers an array."""
    pieces: Sequence[Piece] = ()
    """The parts of a frame that is not the plain frame of `over`."""

    @property
    def partition(self) -> Over | None:
        """The window, if its frame is the whole partition."""
        return self.over if self.over and self.over.frame.is_whole and not self.pieces else None

    def call(
        self,
        name: str,
        *args: Operand,
        distinct: bool = False,
        ignore_nulls: bool = False,
        order: Sequence[Key] = (),
        limit: int | None = None,
    ) -> Sql:
        """One BigQuery aggregate over these rows."""
        if self.over:
            if distinct or ignore_nulls or limit:
                raise NotAnalytic
            return self._analytic(self.over, name, list(map(sql, args)), order)
        parts: list[Part] = [f"{name}({'DISTINCT ' * distinct}", listed(map(sql, args)), " IGNORE NULLS" * ignore_nulls]
        if keys := sort_keys(order, native_nulls=True):
            parts += [" ORDER BY ", listed(keys)]
        result = words(*parts, ")" if limit is None else f" LIMIT {limit})")
        self.calls.append(result)
        return result

    def _analytic(self, over: Over, name: str, args: list[Sql], order: Sequence[Key]) -> Sql:
        function = call(name, *args)
        if name == "STRING_AGG" and not self.pieces and (over.frame.is_whole or order is over.order):
            return over.framed(function, order=list(order))
        if order or (self.pieces and name == "ARRAY_AGG"):
            raise NotAnalytic
        if not self.pieces:
            return over.framed(function)
        if (result := merged(name, args, self.pieces)) is None:
            raise NotAnalytic
        return result

    def kept(self, value: Sql) -> Sql:
        return value if self.keep is None else if_(self.keep, value)


def keys_of(order: Sequence[SortKey], scope: Scope) -> list[Key]:
    return [Key(emit(key.expression, scope), key.descending, key.nulls_first) for key in order]


def emit_measure(measure: Measure, scope: Scope, calls: list[Sql], window: WindowCall | None = None) -> Value:
    """Adds the BigQuery aggregates that it uses to `calls`."""
    present = {c: scope[c].present() for c in never_null(conjuncts(measure.filter))} if measure.filter else {}
    args = [emit(arg, {**scope, **present} if present else scope) for arg in measure.args]
    overload = find_overload(measure.name, tuple([arg.type for arg in args]))
    storage(measure.type)
    order = keys_of(measure.order, scope)
    over = None
    if window:
        over = Over(window, [emit(key, scope) for key in window.partition], keys_of(window.order, scope), order)
    keep = emit(measure.filter, scope) if measure.filter else None
    if window and over and _identity(measure.order) == _identity(window.order):
        order = over.order
    rows = Rows(measure.distinct, order, keep, over, calls, [emit(aid, scope) for aid in measure.aids])
    try:
        exclusions = _exclusions(window, over, scope) if window and over else []
        if over and find(measure.name).kind == "window":
            if exclusions:
                raise Unsupported(
                    "Months, and days across a clock change, have no fixed length.", "give the frame in hours"
                )
            result = overload.translate(over, *args)
        else:
            try:
                if measure.distinct and not overload.distinct:
                    raise NotAnalytic
                pieces = _pieces(window, over, scope) if window and over and exclusions else ()
                result = _translate(overload, measure, replace(rows, pieces=pieces), args)
            except NotAnalytic:
                result = _over_array(overload, measure, rows, args, exclusions)
    except Unsupported as error:
        raise TranspilationError(measure.name, error.reason, hint=error.hint) from None
    return Value(result, measure.type)


def _identity(order: Sequence[SortKey]) -> list[object]:
    return [(fingerprint(key.expression), *key[1:]) for key in order]


def _pieces(window: WindowCall, over: Over, scope: Scope) -> list[Piece]:
    pieces = None
    if not window.exclude:
        piece = by_length(window, over, [_edge(bound, over) for bound in window.frame[1:]])
        pieces = [piece] if piece else None
    elif not window.frame.has_few_rows:
        pieces = around_exclusion(window, over, *(scope[column] for column in window.identity))
    if not pieces:
        raise NotAnalytic
    return pieces


def _edge(bound: Bound, over: Over) -> Value | None:
    key, descending, _ = over.order[0]
    operator = "-" if (bound.side == "preceding") != descending else "+"
    return apply(operator, [key, of_constant(bound.offset)], key.type) if bound.offset else None


def _translate(overload: Overload, measure: Measure, rows: Rows, args: list[Value]) -> Sql:
    if rows.keep is not None and not overload.handles_null:
        args = [Value(rows.kept(args[0]).knowing(sparse=args[0].sparse), args[0].type), *args[1:]]
        rows = replace(rows, keep=None)
    return overload.translate(rows, *args, **({"returns": measure.type} if overload.wants_type else {}))


_Exclusion = tuple[Value, Callable[[Value], Sql]]
"""A value, and whether a row of the frame that has it stays in."""


def _exclusions(window: WindowCall, over: Over, scope: Scope) -> list[_Exclusion]:
    exclusions: list[_Exclusion] = []
    if window.exclude:
        row, group = (scope[column] for column in window.identity)
        if window.exclude == "TIES":
            both = apply("row", [row, group], row_of(BIGINT, BIGINT))
            exclusions.append((both, lambda other: other.member(0).eq(row) | other.member(1).ne(group)))
        else:
            own = row if window.exclude == "CURRENT_ROW" else group
            exclusions.append((own, own.ne))
    if over.has_uneven_bounds:
        key, descending, _ = over.order[0]
        for bound, is_start in ((window.frame.start, True), (window.frame.end, False)):
            if (edge := _edge(bound, over)) is not None:
                exclusions.append((key, partial(_is_within, edge, is_start != descending)))
    return exclusions


def _is_within(edge: Sql, is_lowest: bool, other: Value) -> Sql:
    """The wider frame has already decided about NULL keys."""
    return fn.IFNULL(other >= edge if is_lowest else other <= edge, True)


def _over_array(
    overload: Overload, measure: Measure, rows: Rows, args: list[Value], exclusions: list[_Exclusion]
) -> Sql:
    """Gathers what the aggregate reads of each row into an array, and aggregates that in a subquery."""
    gathered: list[Sql] = []
    array = variable()
    deduplicates = rows.distinct and not overload.distinct
    raw = Elements(array)
    each = Elements(variable()) if deduplicates else raw

    def gather(value: Value, row: Sql = each.value) -> Value:
        if value.literal:
            return value
        if not any(value.node is other.node for other in gathered):
            gathered.append(value)
        index = next(index for index, other in enumerate(gathered) if other.node is value.node)
        return value.standing_for(row.field(f"f{index}"))

    inner_args = [gather(arg) for arg in args]
    inner_order = [key._replace(value=gather(key.value)) for key in rows.order]
    conditions: list[Sql] = [gather(Value(rows.keep, BIGINT), raw.value)] if rows.keep is not None else []
    conditions += [stays(gather(value, raw.value)) for value, stays in exclusions]
    where = and_(conditions) if conditions else None
    fields = struct((f"f{index}", value) for index, value in enumerate(gathered or [sql(1)]))
    variables = [(array, rows.call("ARRAY_AGG", fields))]
    if deduplicates:
        compared = [gather(arg, raw.value) for arg in args if not arg.literal]
        keys = [identity_text(value) if value.type.id in NESTED else value for value in compared]
        kept = raw.select(fn.ANY_VALUE(raw.value), where=where, group=keys or [raw.offset * 0])
        variables.append((each.source, words("ARRAY", kept)))
        where = None
    result = _translate(overload, measure, Rows(rows.distinct and not deduplicates, inner_order), inner_args)
    return bind(variables, each.select(result, where=where).knowing(sparse=result.sparse))
