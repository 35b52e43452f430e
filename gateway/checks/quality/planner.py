"""Has a model plan the prompts. Nothing that it writes is trusted, now or when it comes back from the cache."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from gateway import TranspilationError
from gateway.checks.documents import Document, TextLoader, describe_problems
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed, is_number, type_name
from gateway.checks.quality.metrics import Metric, in_unit, of_the_data, orphans, repeats, rows_where
from gateway.checks.quality.plan import QueryGroup
from gateway.checks.quality.plan_cache import Answer, PlanCache, PlannedCheck, Prompt, Question, StoredPlan
from gateway.checks.quality.suite import Check, Suite
from gateway.checks.quality.tables import CheckedTable, Tables, describe_refusal
from gateway.checks.quality.thresholds import counting_unit, require_unit
from gateway.core.names import folded
from gateway.core.text import shorten
from gateway.model import InvalidAnswerError, Model, ModelError, resolve_model

MAX_REPAIRS = 2
_MAX_ECHO = 20_000
_log = logging.getLogger("duckbq")

_INSTRUCTIONS = """\
Plan how to measure each data-quality check below. Others merge your pieces into one query and judge the values.
Answer with one entry for each check, under its exact name. An entry has one of:

- rows_where: a DuckDB condition on one row; the rows that meet it are counted. For a rule ("only", "never", "under \
5% missing"), pick the rows that break it. Window functions are allowed. Prefer this form.
- unique: columns; the rows that repeat an earlier row's values are counted.
- references: `column` of this table must be found in `to` of another `table`; the rows where it is not are counted.
- metric: one DuckDB aggregate expression, such as avg(price), with no SELECT, FROM or alias.

`unit` is "number" for a count or a plain value, "percent" (0 to 100) or "fraction" (0 to 1) for a share, and \
"seconds" for a duration. Counted rows are turned into a share for you.
Measure only: never compare with a limit that the check mentions. Use only the tables and columns listed, and common \
functions. Never query a check's own table in a subquery.
"""


class Planner:
    def __init__(self, suite: Suite, tables: Tables) -> None:
        self._gateway = tables.gateway
        self._checks = {check.name: check for check in suite.all_checks if check.prompt}
        names = [suite.table, *suite.tables, *(check.table for check in self._checks.values())]
        self._named = {folded(tables[name].name): tables[name] for name in names if name}
        self.question = Question(
            prompt_version=suite.prompt_version,
            prompts={name: Prompt(text=check.prompt or "", table=check.table) for name, check in self._checks.items()},
            schemas={
                table.name: {column.name: type_name(column.type) for column in table.columns}
                for table in self._named.values()
            },
        )

    def metrics(self, cache: PlanCache, model: Model | str | None) -> list[Metric]:
        """One for each prompt, from the cache or else the model. Raises `CheckError` if any of the plan is refused."""
        key = self.question.key
        if (stored := cache.get(key)) is not None:
            _log.info("using the plan at %s", cache.location(key))
            try:
                return self._accept_stored(stored)
            except (CheckError, ValueError) as error:
                # It may hold a reviewer's edits, so it is never overwritten.
                raise CheckError(f"The plan at {cache.location(key)} is refused; edit or delete it. {error}") from error
        kept, sources = self._earlier_pieces(cache)
        if wanted := [name for name in self._checks if name not in kept]:
            _log.info("no plan at %s: asking the model", cache.location(key))
            try:
                kept |= {piece.name: piece for piece in self._ask(resolve_model(model), wanted)}
            except ModelError as error:
                raise CheckError(str(error)) from error
        planned = [kept[name] for name in self._checks]
        metrics = self._accept(planned, list(self._checks))
        stored = StoredPlan(format="1", checks=planned, planned_for=self.question, based_on=sources or None).to_yaml()
        cache.put(key, stored)
        return metrics

    def _accept_stored(self, text: str) -> list[Metric]:
        stored = _parsed(text, "Its YAML")
        if stored.question != self.question:
            raise CheckError("It was planned for other prompts or schemas.")
        return self._accept(stored.checks, list(self._checks))

    def _earlier_pieces(self, cache: PlanCache) -> tuple[dict[str, PlannedCheck], list[str]]:
        """What was planned, and perhaps reviewed, for the prompts that have not changed; and the plans that hold it."""
        keys: Sequence[str] = getattr(cache, "stored_keys", list)()
        plans = {key: _parsed(cache.get(key) or "", cache.location(key)) for key in keys}
        shared = {key: self.question.shared_prompts(plan.question) for key, plan in plans.items()}
        kept, sources = {}, set[str]()
        for name, check in self._checks.items():
            held = {
                key: piece
                for key, plan in plans.items()
                for piece in plan.checks
                if piece.name == name and name in shared[key] and folded(piece.table) in self._named
            }
            latest = held.keys() - {older for key in held for older in plans[key].based_on or ()} or held.keys()
            most = max((len(shared[key]) for key in latest), default=0)
            if not (closest := sorted(key for key in latest if len(shared[key]) == most)):
                continue
            places = " and ".join(map(cache.location, closest))
            if any(held[key] != held[closest[0]] for key in closest):
                raise CheckError(f"The plans at {places} differ on {name}. Delete those that are out of date.")
            try:
                self._vetted(held[closest[0]], check)
            except CheckError as error:
                raise CheckError(f"The plan at {places} is refused; edit or delete it. {name}: {error}") from error
            kept[name] = held[closest[0]]
            sources |= held.keys()
        return kept, sorted(sources)

    def _ask(self, model: Model, names: Sequence[str]) -> list[PlannedCheck]:
        request, feedback = self._request(names), ""
        for _ in range(1 + MAX_REPAIRS):
            answer = None
            try:
                answer = model.generate_json(request + feedback, Answer.model_json_schema())
                pieces = Answer.model_validate(answer).checks
                planned = [piece for piece in pieces if piece.name in names or piece.name not in self._checks]
                self._accept(planned, names)
                return planned
            except ValidationError as error:
                problems = describe_problems(error, Answer)
            except (InvalidAnswerError, CheckError) as error:
                problems = str(error)
            echo = "" if answer is None else f"\nYour last answer:\n{shorten(json.dumps(answer), _MAX_ECHO)}\n"
            feedback = f"{echo}\nThat answer was refused. Answer again in full, and correct this:\n{problems}"
        raise CheckError(f"The model gave no acceptable plan in {1 + MAX_REPAIRS} attempts. {problems}")

    def _request(self, names: Sequence[str]) -> str:
        checks = {name: self.question.prompts[name].model_dump(exclude_none=True) for name in names}
        for name in names:
            if (unit := self._checks[name].limit_unit) in ("percent", "seconds"):
                checks[name]["unit"] = unit
        tables, listed = (json.dumps(part, indent=1, ensure_ascii=False) for part in (self.question.schemas, checks))
        return f"{_INSTRUCTIONS}\nTables and their columns:\n{tables}\n\nChecks by name:\n{listed}\n"

    def _accept(self, planned: Sequence[PlannedCheck], names: Sequence[str]) -> list[Metric]:
        counts = Counter(piece.name for piece in planned)
        problems = [f"{name}: There is no such check." for name in counts if name not in names]
        problems += [
            f"{name}: It must be planned once, not {counts[name]} times." for name in names if counts[name] != 1
        ]
        metrics = []
        for piece in planned:
            try:
                if counts[piece.name] == 1 and piece.name in names:
                    metrics.append(self._vetted(piece, self._checks[piece.name]))
            except CheckError as error:
                problems.append(f"{piece.name}: {error}")
        if problems:
            raise CheckError("\n".join(problems))
        return metrics

    def _vetted(self, piece: PlannedCheck, check: Check) -> Metric:
        table = self._table(piece.table)
        if check.table and table is not self._table(check.table):
            raise CheckError(f"It must be on the table {check.table}.")
        if piece.metric:
            metric = of_the_data(Metric(piece.name, table, self._confined(piece.metric, table), piece.unit))
        else:
            metric = in_unit(self._count(piece, check, table), counting_unit(piece.unit, check.limit_unit))
        if check.limit_unit != "number":  # a bare limit is the suite's fault, and is reported for its check alone
            require_unit(metric.unit, check.limit_unit)
        # Without the filter, which a refusal could quote to the model.
        value = QueryGroup(replace(table, filter=None), (metric,)).bind().field(0)
        if (check.warn or check.fail) and not is_number(value.type):
            raise CheckError(f"It must give a number, not {type_name(value.type)}.")
        return metric

    def _count(self, piece: PlannedCheck, check: Check, table: CheckedTable) -> Metric:
        if piece.references:
            parent = self._table(piece.references.table)
            if piece.references.where:
                self._confined(piece.references.where, parent)
            return orphans(piece.name, table, piece.references, parent)
        if piece.unique:
            return repeats(check, table, piece.unique)
        assert piece.rows_where
        return of_the_data(rows_where(piece.name, table, self._confined(piece.rows_where, table)))

    def _confined(self, expression: str, table: CheckedTable) -> str:
        """Looks at names before anything is bound, so that no refusal can tell the model about another table."""
        sql = enclosed(expression)
        try:
            names = self._gateway.table_names(f"SELECT {sql}")
        except TranspilationError as error:
            raise CheckError(describe_refusal(error)) from error
        for read in (self._table(".".join(name)) for name in names):
            if read is table:
                raise CheckError(f"A subquery would scan {read.name} again. Use an aggregate or a window.")
            if read.filter:
                raise CheckError(f"A subquery would read {read.name} without the suite's filter.")
        return sql

    def _table(self, name: str) -> CheckedTable:
        if folded(name) not in self._named:
            raise CheckError(f"It reads {name}, but may read only {', '.join(self.question.schemas)}.")
        return self._named[folded(name)]


def _parsed(text: str, origin: str) -> StoredPlan:
    return Document(text, origin, CheckError, TextLoader).as_model(StoredPlan)
