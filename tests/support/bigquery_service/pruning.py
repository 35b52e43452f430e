"""Which columns of which partitions a GoogleSQL query reads: a model of BigQuery's planner, not the planner.

What prunes is what https://cloud.google.com/bigquery/docs/querying-partitioned-tables lists: the partition column,
bare or inside a listed function, against a constant. Where that page is silent, the model takes a parameter for a
constant, moves a filter down through whatever it commutes with, and carries nothing across a join's equality.

    days = (date(2021, 1, 1), date(2025, 12, 31))
    for read in reads(sql, {"trades": Table.of(schema, partition="ts", days=days)}):
        print(read.name, len(read.partitions))
"""

from collections import defaultdict
from dataclasses import dataclass

from gateway.engines.reference import values
from tests.support.bigquery_service.googlesql import GoogleSql, inner, type_of
from tests.support.bigquery_service.tables import Table

MINIMUM_BYTES = 10 * 2**20
MONOTONIC = {
    *("date", "$extract_date", "datetime_diff"),
    *(f"{kind}_{verb}" for kind in ("date", "timestamp") for verb in ("add", "sub", "diff", "trunc")),
}
SORTABLE_FORMATS = {"%F", "%Y-%m-%d", "%Y%m%d"}
VOLATILE = {"rand", "generate_uuid"}
YEAR = 1  # of the enum DateTimestampPart
INNER, LEFT, RIGHT = range(3)
EXISTS = 2
COMPARISONS = {"$equal": "=", "$less": "<", "$less_or_equal": "<=", "$greater": ">", "$greater_or_equal": ">="}
MIRRORED = str.maketrans("<>", "><")
EDGE = "_partition_edge"


@dataclass(frozen=True)
class Read:
    """One reference to a table."""

    name: str
    table: Table
    columns: frozenset
    partitions: frozenset
    is_filtered: bool
    """Whether it has a filter that satisfies `requirePartitionFilter`."""


def reads(sql, tables, parameters=(), zone="UTC"):
    """`tables` maps names, as the text writes them, to `Table`s. `parameters` are the transpiler's."""
    typed = {}
    for each in parameters:
        declared = values.scalar_type(each.type)
        typed[each.name] = (values.array_of(declared) if isinstance(each.value, list | tuple) else declared, each.value)
    engine = GoogleSql(tables, typed, zone)
    return reads_of(engine.analyze(sql), engine)


def reads_of(statement, engine):
    walk = _Walk(engine)
    walk.scan(statement.query, {each.column.column_id for each in statement.output_column_list}, [])
    return walk.reads


def bytes_by_table(all_reads):
    """A column of a partition counts once, however often the query reads it."""
    cells = defaultdict(set)
    for read in all_reads:
        cells[read.table] |= {(partition, column) for partition in read.partitions for column in read.columns}
    return {table: sum(table.weights[part].get(name, 0) for part, name in read) for table, read in cells.items()}


def billed(sizes):
    """https://cloud.google.com/bigquery/pricing: whole MiB, and at least 10 for each table. Nothing read is free."""
    sizes = list(sizes)
    return sum(max(-(-size // 2**20) * 2**20, MINIMUM_BYTES) for size in sizes) if any(sizes) else 0


class _Walk:
    """Goes down a resolved query with the ids of the columns that are needed, and the filters that hold."""

    def __init__(self, engine):
        self.reads = []
        self._engine = engine
        self._ctes = {}

    def scan(self, node, needed, filters):
        node, needed = inner(node), set(needed)
        kind = node.DESCRIPTOR.name.removeprefix("Resolved").removesuffix("ScanProto")
        filters = [each for each in filters if _references(each) <= set(_columns(node))]
        match kind:
            case "Table":
                self._table(node, needed, filters)
            case "Filter":
                self.scan(node.input_scan, needed | self._uses(node.filter_expr), filters + _split(node.filter_expr))
            case "Project":
                self._computing(node.input_scan, [], node.expr_list, needed, filters, node.expr_list)
            case "Aggregate":
                node = node.parent
                keys = [] if node.grouping_set_list or node.rollup_column_list else node.group_by_list
                self._computing(node.input_scan, node.group_by_list, node.aggregate_list, needed, filters, keys)
            case "Analytic":
                groups = node.function_group_list
                passing = [each for each in filters if all(_references(each) <= _keys(group) for group in groups)]
                windows = [part for group in groups for part in (group.partition_by, group.order_by)]
                functions = [each for group in groups for each in group.analytic_function_list]
                self._computing(node.input_scan, windows, functions, needed, passing, [])
            case "Join":
                needed |= self._uses(node.join_expr)
                on = _split(node.join_expr) if node.HasField("join_expr") else []
                for side, kept in ((node.left_scan, LEFT), (node.right_scan, RIGHT)):
                    is_padded = node.join_type not in (INNER, kept)
                    above = [each for each in filters if not (is_padded and _may_pass_nulls(each))]
                    self.scan(side, needed, above + (on if node.join_type in (INNER, LEFT + RIGHT - kept) else []))
            case "SetOperation":
                for item in node.input_item_list:
                    is_union_all = node.op_type == 0
                    self._renaming(node, item.scan, item.output_column_list, needed if is_union_all else None, filters)
            case "With":
                self._ctes |= {entry.with_query_name: entry.with_subquery for entry in node.with_entry_list}
                self.scan(node.query, needed, filters)
            case "WithRef":
                body = self._ctes[node.with_query_name]
                self._renaming(node, body, _columns(inner(body)).values(), needed, filters)
            case _:
                self._other(node, needed, filters if kind in ("OrderBy", "Array") else [], kind)

    def _computing(self, source, always, when_needed, needed, filters, definitions):
        for each in always:
            needed |= self._uses(each)
        for each in map(inner, when_needed):
            if each.column.column_id in needed:
                needed |= self._uses(each.expr)
        meanings = {each.column.column_id: each.expr for each in definitions}
        self.scan(source, needed, [part for each in filters for part in _split(_substituted(each, meanings))])

    def _renaming(self, node, source, columns, needed, filters):
        pairs = dict(zip(_columns(node), columns, strict=True))
        wanted = {column.column_id for outer, column in pairs.items() if needed is None or outer in needed}
        meanings = {outer: {"resolved_column_ref_node": {"column": column}} for outer, column in pairs.items()}
        self.scan(source, wanted, [_substituted(each, meanings) for each in filters])

    def _other(self, node, needed, filters, kind):
        if kind == "LimitOffset" and inner(node.limit).ListFields() and _literal(node.limit, "int64_value") == 0:
            return
        parts = list(_parts(node))
        for part in parts:
            needed |= set() if _is_scan(part) else self._uses(part)
        for part in filter(_is_scan, parts):
            self.scan(part, needed, filters)

    def _uses(self, node):
        """The columns that an expression needs. Its subqueries are walked on the way."""
        node = inner(node)
        if node.DESCRIPTOR.name == "ResolvedColumnRefProto":
            return {node.column.column_id}
        used = set()
        for part in _parts(node):
            if not _is_scan(part):
                used |= self._uses(part)
            else:
                is_exists = getattr(node, "subquery_type", None) == EXISTS
                self.scan(part, () if is_exists else _columns(inner(part)), [])
        return used

    def _table(self, node, needed, filters):
        name = next(name for name in self._engine.tables if name.lower() == node.table.name.lower())
        table, columns = self._engine.tables[name], _columns(node)
        partitioning = {key: each.name for key, each in columns.items() if each.name in table.partition_columns}
        partitions, is_filtered = set(table.weights), False
        for key, column in partitioning.items():
            tests = [test for each in filters if (test := _Test(self._engine, key).of(each))]
            if tests:
                partitions &= self._passing(table, column, " AND ".join(tests))
                is_filtered = True
        read = frozenset(each.name for key, each in columns.items() if key in needed)
        self.reads.append(Read(name, table, read, frozenset(partitions), is_filtered))

    def _passing(self, table, column, test):
        partitions = list(table.weights)
        edges = values.array_of(type_of(next(each for each in table.all_fields if each["name"] == column)))
        parameters = dict(self._engine.parameters)
        for side in ("low", "high"):
            found = [getattr(each, side) for each in partitions]
            if column.startswith("_PARTITION"):  # these hold only the start of their partition
                found = [each.low.date() if column.endswith("DATE") else each.low for each in partitions]
            parameters[f"_{side}s"] = edges, found
        sql = f"""SELECT place FROM UNNEST(@_lows) AS low WITH OFFSET AS place,
            UNNEST([STRUCT(@_highs[OFFSET(place)] AS high)]) WHERE {test}"""
        _, rows = GoogleSql({}, parameters, self._engine.zone).evaluate(sql)
        return {partitions[place] for place in rows["place"].to_pylist()}


class _Test:
    """Turns a filter into GoogleSQL over `low` and `high` that is true if such a partition may hold a match."""

    def __init__(self, engine, column):
        self._engine = engine
        self._column = column

    def of(self, condition):
        name, arguments = _call(condition)
        if name in ("$and", "$or"):
            tests = [test for test in map(self.of, arguments) if test]
            is_usable = tests if name == "$and" else len(tests) == len(arguments)
            return "(" + f" {name[1:]} ".join(tests) + ")" if is_usable else None
        if name == "$not" and _call(arguments[0])[0] == "$is_null":
            return "low IS NOT NULL" if self._follows(_call(arguments[0])[1][0]) else None
        if name not in (*COMPARISONS, "$between", "$in", "$in_array", "$is_null"):
            return None
        operator = COMPARISONS.get(name)
        if operator and _is_constant(arguments[0]):
            operator, arguments = operator.translate(MIRRORED), arguments[::-1]
        if not (self._follows(arguments[0]) and all(map(_is_constant, arguments[1:]))):
            return None
        column = next(each for each in _descendants(arguments[0]) if each.DESCRIPTOR.name == "ResolvedColumnRefProto")
        edge = {"resolved_parameter_node": {"name": EDGE, "parent": {"type": column.column.type}}}
        text = self._engine.text_of(_substituted(arguments[0], {self._column: edge}))
        ends = ", ".join(text.replace(f"@{EDGE}", side) for side in ("low", "high"))
        least, most = f"LEAST({ends})", f"GREATEST({ends})"
        constants = [f"({self._engine.text_of(each)})" for each in arguments[1:]]
        if name == "$is_null":
            return "low IS NULL"
        if name == "$between":
            return f"({most} >= {constants[0]} AND {least} <= {constants[1]})"
        if operator not in (None, "="):
            return f"{most if '>' in operator else least} {operator} {constants[0]}"
        choices = constants[0] if name == "$in_array" else f"[{', '.join(constants)}]"
        return f"EXISTS (SELECT 1 FROM UNNEST({choices}) AS choice WHERE choice BETWEEN {least} AND {most})"

    def _follows(self, expression):
        """Whether this is the partition column, bare or in functions that keep pruning."""
        node = inner(expression)
        if node.DESCRIPTOR.name == "ResolvedColumnRefProto":
            return node.column.column_id == self._column
        if node.DESCRIPTOR.name == "ResolvedCastProto":
            return node.parent.type == values.scalar_type("DATE") and self._follows(node.expr)
        name, arguments = _call(expression)
        is_listed = (
            name in MONOTONIC
            or (name == "$extract" and _literal(arguments[1], "enum_value") == YEAR)
            or (name == "format_timestamp" and _literal(arguments[0], "string_value") in SORTABLE_FORMATS)
        )
        varying = [each for each in arguments if not _is_constant(each)]
        is_date_of_parts = name == "date" and len(arguments) == 3
        return is_listed and not is_date_of_parts and len(varying) == 1 and self._follows(varying[0])


def _parts(node):
    for field, value in node.ListFields():
        if field.message_type and "Resolved" in field.message_type.name and field.name not in ("parent", "column"):
            yield from value if field.is_repeated else [value]
        elif field.name == "parent":
            yield from _parts(value)


def _descendants(node):
    yield node
    for part in _parts(node):
        yield from _descendants(part)


def _is_scan(node):
    return node.DESCRIPTOR.name == "AnyResolvedScanProto"


def _columns(scan):
    while not hasattr(scan, "column_list"):
        scan = scan.parent
    return _Columns((each.column_id, each) for each in scan.column_list)


class _Columns:
    """A scan's columns by id, in order. An id may repeat."""

    def __init__(self, pairs):
        self._pairs = list(pairs)

    def __iter__(self):
        return (key for key, _ in self._pairs)

    def items(self):
        return self._pairs

    def values(self):
        return [column for _, column in self._pairs]


def _references(node):
    return {each.column.column_id for each in _descendants(node) if each.DESCRIPTOR.name == "ResolvedColumnRefProto"}


def _keys(window):
    return _references(window.partition_by)


def _call(expression):
    node = inner(expression)
    if node.DESCRIPTOR.name != "ResolvedFunctionCallProto":
        return None, []
    return node.parent.function.name.partition(":")[2], list(node.parent.argument_list)


def _literal(expression, field):
    node = inner(expression)
    return getattr(node.value.value, field) if node.DESCRIPTOR.name == "ResolvedLiteralProto" else None


def _split(condition):
    name, arguments = _call(condition)
    return [part for each in arguments for part in _split(each)] if name == "$and" else [condition]


def _may_pass_nulls(condition):
    return any(_call(each)[0] == "$is_null" for each in _descendants(condition))


def _is_constant(expression):
    varies = ("ResolvedColumnRefProto", "AnyResolvedScanProto")
    return not any(each.DESCRIPTOR.name in varies or _call(each)[0] in VOLATILE for each in _descendants(expression))


def _substituted(expression, meanings):
    copy = type(expression)()
    copy.CopyFrom(expression)
    for each in [each for each in _descendants(copy) if each.DESCRIPTOR.name == "AnyResolvedExprProto"]:
        if meaning := meanings.get(each.resolved_column_ref_node.column.column_id):
            each.CopyFrom(type(each)(**meaning) if isinstance(meaning, dict) else meaning)
    return copy
