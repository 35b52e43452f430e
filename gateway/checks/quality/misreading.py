"""Finds where a model's plan contradicts its prompt.

A plan that binds can still measure something else, and nothing later would notice. Each test here speaks only where
the words are plain, so to pass them all proves nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

import sqlglot
from sqlglot import exp

from gateway.checks.quality.plan_cache import PlannedCheck
from gateway.checks.quality.suite import Check
from gateway.checks.quality.tables import CheckedTable
from gateway.checks.quality.wording import OPPOSITE, Test, Wording, find, numbers_in
from gateway.core.names import folded, mentions, parse_name

Schemas = Mapping[str, Mapping[str, str]]

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.In: "=",
}
_AGGREGATES = {  # the words that open a prompt: the function to use, and what any right SQL holds
    "average|mean": ("avg", r"avg|mean|/"),
    "largest|highest|biggest|greatest|maximum|max": ("max", r"max"),
    "smallest|lowest|minimum|min": ("min", r"min"),
    "median": ("median", r"median|quantile|percentile"),
    r"sum|total(?! (?:number|count|\w+s\b))": ("sum", r"sum|count"),
    "(?:count|how many|number of) (?:the )?(?:different|distinct)": ("count(DISTINCT ...)", r"distinct"),
}
_REPEATS = r"repeat\w*|duplicat\w+|twice(?! (?:the|as|its)\b)|unique\w*"
_CALLS_FOR = {  # a plan of this shape, and the words of which a question or a rule that wants it has one
    "unique": rf"{_REPEATS}|dup\w*|distinct|differ\w*|same|shares?|once|one|single|keys?|identi\w+|re-?\w+ed|again",
    "references": r"in|from|\w*known|exists?|\w*valid|\w*listed|refer\w*|orphan\w*|\w*match\w*|belongs?|keys?|real",
    "avg": r"avg|average|mean|typical\w*",
    "sum": r"sum\w*|total\w*|volume|net|overall|adds?|how (?:many|much)|number of",
}
_UNITS = {
    r"(?:count|how many|number of)(?!.*(?:%|percent|share|fraction|second|minute|hour|day))": ("number",),
    r"percent(?:age)?": ("percent",),
    r"fraction(?!.*%)": ("fraction",),
    r"share|proportion": ("percent", "fraction"),
}


def misreadings(check: Check, piece: PlannedCheck, table: CheckedTable, schemas: Schemas) -> list[str]:
    reading = _Reading(check, piece, table, schemas)
    return list(dict.fromkeys([*reading.names(), *reading.values(), *reading.form(), *reading.conditions()]))


class _Reading:
    def __init__(self, check: Check, piece: PlannedCheck, table: CheckedTable, schemas: Schemas) -> None:
        self._check, self._piece = check, piece
        self._tables = [folded(parse_name(name)[-1]) for name in schemas]
        self._types = {folded(name): type_ for name, type_ in schemas[table.name].items()}
        limits = (limit.amount for limit in check.limits)
        self._prompt = Wording(check.prompt or "", self._types, limits, is_aggregate=bool(piece.metric))
        parent = piece.references
        self._sql = piece.rows_where or piece.metric or (parent and parent.where) or ""
        self._scope = " ".join(filter(None, [check.where, *(check.by or ()), table.filter]))
        """What the suite does around the plan, and the plan need not repeat."""
        listed = [piece.table, *(piece.unique or ())]
        listed += [*parent.column, parent.table, *(parent.to or ())] if parent else ()
        self._written = " ".join([self._sql, self._scope, *listed])
        try:
            self._tree: exp.Expr = sqlglot.parse_one(self._sql or "NULL", dialect="duckdb")
        except (sqlglot.errors.SqlglotError, RecursionError):  # DuckDB has read it, so its words can still be tested
            self._tree = exp.Null()

    def names(self) -> Iterator[str]:
        read = [name for name in self._tables if find(re.escape(name), self._written)]
        wanted = [] if mentions(self._sql, "columns") else self._prompt.columns(read)
        wanted += [name for name in self._tables if self._prompt.has(rf"(?:in|from) (?:the )?{re.escape(name)}")]
        for name in wanted:
            if not find(re.escape(name), self._written):
                yield f"The prompt names {name}, which the plan does not use."
        first = self._tables[0]
        is_about_first = self._prompt.has(f"rows|{re.escape(first)}") and first not in read and not self._check.table
        if is_about_first and not any(
            self._prompt.has(re.escape(name.rstrip("s")) + "s?") for name in [*read, *self._types]
        ):
            yield f"The prompt is about {first}, which the plan does not read."

    def values(self) -> Iterator[str]:
        """Those of the prompt that the plan leaves out, and those that it makes up."""
        prompt = self._prompt
        compared = [each for node in self._tree.find_all(*_OPERATORS, exp.Between) for each in _constants(node)]
        texts = [each.name for each in compared if each.is_string and re.match(r"[^\W\d]", each.name)]
        used = _with_neighbours(numbers_in(self._written)) | {0, 1, 100}
        left_out = [str(number) for number in sorted(prompt.numbers()) if number not in used]
        left_out += [text for text in prompt.texts(texts) if not find(re.escape(text), self._written)]
        yield from (f"The prompt has {value}, which the plan does not use." for value in left_out)
        # A vague prompt leaves the bounds to the model. It never sees a column's values, so it can only guess those.
        is_exact = bool(prompt.conditions() or prompt.numbers() or prompt.texts(texts))
        is_guess = is_exact or (prompt.is_claim and prompt.columns([]))
        made_up = [text for text in texts if is_guess and not prompt.has(re.escape(text) + "(?:e?s|ed|ing)?")]
        if is_exact and not prompt.is_scaled:
            known = _with_neighbours(prompt.any_numbers() | {Decimal(0)})
            made_up += [each.name for each in compared if each.is_number and not numbers_in(each.name) <= known]
        yield from (f"The plan compares with {value}, which is not in the prompt." for value in made_up)
        for text in texts:
            if spelt := prompt.in_another_case(text):
                yield f"The plan compares with {text}, but the prompt spells it {spelt}."

    def form(self) -> Iterator[str]:
        prompt, piece = self._prompt, self._piece
        for words, (function, sql) in _AGGREGATES.items():
            if prompt.opens(words) and not prompt.is_claim and not re.search(sql, folded(piece.metric or "")):
                yield f"The prompt asks for a metric with {function}."
        for words, units in _UNITS.items():
            if prompt.opens(words) and piece.unit not in units and not self._check.limit_unit:
                yield f"The prompt asks for the unit {' or '.join(units)}."
        if piece.unit in ("percent", "fraction") and _counted(self._tree) is not None:
            yield f"A count is no {piece.unit}: use rows_where."
        if prompt.has(_REPEATS) and not (piece.unique or find(r"distinct|over|select|regexp_\w+|list_\w+", self._sql)):
            yield "The prompt is about repeats: use unique."
        column = self._tree.this.name if isinstance(self._tree.this, exp.Column) else ""
        shape = "unique" if piece.unique else "references" if piece.references else column and self._tree.key
        if shape in _CALLS_FOR and (prompt.is_claim or prompt.counts) and not prompt.has(_CALLS_FOR[shape]):
            yield f"Nothing in the prompt calls for {shape}."
        if shape == "count" and not prompt.counts_values_of(folded(column)):
            yield f"count({column}) counts the rows that have any {column}. Use rows_where, or count(*) for all rows."
        if any(_is_filled_either_way(each.this) for each in self._tree.find_all(exp.Count)):
            yield "count() counts false and 0 too. Use rows_where."

    def conditions(self) -> Iterator[str]:
        """Compares the operators, which is how a plan comes to count the good rows for the bad."""
        prompt, piece = self._prompt, self._piece
        picks_rows, conditions = prompt.picks_rows(), prompt.conditions()
        if picks_rows is None or self._scope or piece.references or (piece.metric and prompt.is_claim):
            return
        counted = self._tree if piece.rows_where else _counted(self._tree)
        if counted is None and _tests_no_row(self._tree):
            counted = exp.true()
        if counted is None or (tests := _tests(counted)) is None:
            return
        is_whole = all(self._types.get(folded(each.name)) == "BIGINT" for each in counted.find_all(exp.Column))
        made = {_plain(test, is_whole) for test in tests}
        for words, (operator, number) in conditions.items():
            operator = operator if picks_rows else OPPOSITE[operator]
            if _plain((operator, number), is_whole) not in made:
                yield f"For {words!r}, use rows_where with {operator}{'' if number is None else f' {number}'}."
        if picks_rows and conditions and ("IS NULL", None) in made - set(conditions.values()):
            if not prompt.has("or|and"):
                yield "The prompt does not count NULLs."
        elif not picks_rows and not conditions and made == {("=", None)}:
            yield "It counts the rows that keep the rule. Count those that break it."
        if picks_rows and len(conditions) > 1 and prompt.has("or") != prompt.has("and|with"):
            joiner = exp.Or if prompt.has("or") else exp.And
            if not counted.find(joiner, exp.Not):
                yield f"The prompt joins its conditions with {joiner.key.upper()}."


def _constants(comparison: exp.Expr) -> list[exp.Literal]:
    """Those that a bare column is compared with."""
    sides = [side.this if isinstance(side, exp.Neg) else side for side in comparison.iter_expressions()]
    has_column = any(isinstance(side, exp.Column) for side in sides)
    return [side for side in sides if has_column and isinstance(side, exp.Literal)]


def _with_neighbours(numbers: set[Decimal]) -> set[Decimal]:
    """As `> 5` is `>= 6` for whole numbers."""
    return {number + step for number in numbers for step in (-1, 0, 1)}


def _counted(metric: exp.Expr) -> exp.Expr | None:
    """The condition, if the metric is a plain count of rows."""
    if isinstance(metric, exp.Filter) and isinstance(metric.this, exp.Count):
        return metric.expression.this  # type: ignore[no-any-return]
    if isinstance(metric, exp.CountIf):
        return metric.this  # type: ignore[no-any-return]
    return exp.true() if isinstance(metric, exp.Count) and not metric.find(exp.Case, exp.If) else None


def _is_filled_either_way(value: exp.Expr | None) -> bool:
    """A condition, or a choice between constants, of which none is NULL."""
    if isinstance(value, exp.Case):
        results = [*(each.args.get("true") for each in value.args["ifs"]), value.args.get("default")]
    elif isinstance(value, exp.If):
        results = [value.args.get("true"), value.args.get("false")]
    else:
        return isinstance(value, exp.Predicate | exp.Not | exp.And)  # `a OR NULL` is an idiom
    return all(isinstance(each, exp.Literal | exp.Boolean) for each in results)


def _tests_no_row(metric: exp.Expr) -> bool:
    """Such as max(size), a ratio of such values, or `unique`. In arithmetic, count(venue) is a test for NULL."""
    if metric.find(exp.Predicate, exp.Connector, exp.Case, exp.If, exp.Filter):
        return False
    aggregates = list(metric.find_all(exp.AggFunc))
    is_plain = all(isinstance(each.this, exp.Star | exp.Distinct | exp.Column | None) for each in aggregates)
    counts_values = any(isinstance(each, exp.Count) and isinstance(each.this, exp.Column) for each in aggregates)
    return not metric.find(exp.Binary) or (is_plain and not counts_values)


def _tests(condition: exp.Expr, is_negated: bool = False) -> list[Test] | None:
    """How columns are compared with constants, with each NOT worked in. None if the condition does more than that."""
    if isinstance(condition, exp.Paren | exp.Not | exp.And | exp.Or):
        parts = [_tests(each, is_negated ^ isinstance(condition, exp.Not)) for each in condition.iter_expressions()]
        return None if None in parts else [test for part in parts for test in part or ()]
    if isinstance(condition, exp.Boolean):
        return []
    sides = list(condition.iter_expressions())
    if not (sides and isinstance(sides[0], exp.Column)):
        return None
    others, number = sides[1:], None
    if isinstance(condition, exp.Is) and isinstance(others[0], exp.Null):
        operator = "IS NOT NULL" if condition.args.get("negate") else "IS NULL"
    elif type(condition) in _OPERATORS and all(each.is_number or each.is_string for each in others):
        operator = _OPERATORS[type(condition)]
        if operator not in ("=", "<>") and others[0].is_number:
            number = Decimal(others[0].to_py())
    else:
        return None
    return [(OPPOSITE[operator] if is_negated else operator, number)]


def _plain(test: Test, is_whole: bool) -> Test:
    operator, number = test
    if is_whole and number is not None and number % 1 == 0 and operator in ("<=", ">"):
        return {"<=": "<", ">": ">="}[operator], number + 1
    return test
