"""Has a model plan the prompts. Nothing that it writes is trusted, now or when it comes back from the cache."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from gateway import TranspilationError
from gateway.checks.documents import Document, TextLoader, describe_problems
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed, is_number, type_name
from gateway.checks.quality.metrics import Metric, in_unit, of_the_data, orphans, repeats, rows_where
from gateway.checks.quality.misreading import misreadings
from gateway.checks.quality.plan import QueryGroup
from gateway.checks.quality.plan_cache import Answer, PlanCache, PlannedCheck, Prompt, Question, StoredPlan
from gateway.checks.quality.suite import Check, Suite
from gateway.checks.quality.tables import CheckedTable, Tables, describe_refusal
from gateway.checks.quality.thresholds import counting_unit, require_unit
from gateway.core.names import folded
from gateway.core.text import shorten
from gateway.model import InvalidAnswerError, Model, ModelError, answer_schema, resolve_model

MAX_REPAIRS = 2
_MAX_ECHO = 20_000
_log = logging.getLogger("duckbq")

_FORMS = ("rows_where", "metric", "unique", "references")
_INSTRUCTIONS = """\
Plan how to measure each data-quality check, in one entry under its exact name. An entry has one of:

- rows_where: a DuckDB condition on one row; the rows that meet it are counted. For a rule ("only", "never", "under \
5% missing"), pick the rows that break it. Window functions are allowed. Prefer this form.
- metric: one DuckDB aggregate expression, with no SELECT, FROM or alias.
- unique: columns; the rows that repeat an earlier row's values are counted.
- references: `column` of this table must be found in `to` of another `table`; the rows where it is not are counted.

`unit` is "number" for a count or a plain value, "percent" (0 to 100) or "fraction" (0 to 1) for a share, and \
"seconds" for a duration. Counted rows are turned into a share for you.
Measure only: never compare with a limit that the check mentions. Use only the tables and columns listed, and common \
functions. Never query a check's own table in a subquery.
"""
_EXAMPLES = """\
Six examples on other tables come first. Answer only the last checks.

Checks: {"a": {"text": "How many parcels have kg above 30?"}}
Answer: {"checks": [{"name": "a", "table": "parcels", "rows_where": "kg > 30", "unit": "number"}]}

Checks: {"b": {"text": "The mean kg of a parcel"}}
Answer: {"checks": [{"name": "b", "table": "parcels", "metric": "avg(kg)", "unit": "number"}]}

Checks: {"c": {"text": "state is always sent or held"}}
Answer: {"checks": [{"name": "c", "table": "parcels", "rows_where": "state NOT IN ('sent', 'held')", \
"unit": "number"}]}

Checks: {"d": {"text": "Each depot is a code in depots"}}
Answer: {"checks": [{"name": "d", "table": "parcels", "references": {"column": ["depot"], "table": "depots", \
"to": ["code"]}, "unit": "number"}]}

Checks: {"e": {"text": "No barcode appears twice"}}
Answer: {"checks": [{"name": "e", "table": "parcels", "unique": ["barcode"], "unit": "number"}]}

Checks: {"f": {"text": "What percent of parcels lack a depot?"}}
Answer: {"checks": [{"name": "f", "table": "parcels", "rows_where": "depot IS NULL", "unit": "percent"}]}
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
        """A repair asks only for what was refused, so that the model cannot spoil the rest."""
        good: list[PlannedCheck] = []
        feedback = ""
        for _ in range(1 + MAX_REPAIRS):
            answer = None
            try:
                answer = model.generate_json(self._request(names, feedback), self._schema(names))
                pieces = Answer.model_validate(answer).checks
                planned = [piece for piece in pieces if piece.name in names or piece.name not in self._checks]
                _, refused = self._review(planned, names, is_new=True)
                if not refused:
                    return good + planned
                problems = _listed(refused)
                if refused.keys() <= set(names):
                    good += [piece for piece in planned if piece.name not in refused]
                    answer = {"checks": [each for each in answer["checks"] if each["name"] in refused]}
                    names = [name for name in names if name in refused]
            except ValidationError as error:
                problems = describe_problems(error, Answer)
            except InvalidAnswerError as error:
                problems = str(error)
            echo = "" if answer is None else f"The last answer: {shorten(_as_json(answer), _MAX_ECHO)}\n"
            feedback = f"{echo}That answer was refused. Answer again in full, and correct this:\n{problems}\n\n"
        raise CheckError(
            f"The model gave no acceptable plan in {1 + MAX_REPAIRS} attempts. {problems}\n{echo}"
            "Reword the prompt, try a larger model, or declare the check."
        )

    def _request(self, names: Sequence[str], feedback: str) -> str:
        checks = {name: self.question.prompts[name].model_dump(exclude_none=True) for name in names}
        for name in names:
            if (unit := self._checks[name].limit_unit) in ("percent", "seconds"):
                checks[name]["unit"] = unit
        # A small model goes on from what stands last, so the checks follow the examples and are written like them.
        tables = f"Tables and their columns: {_as_json(self.question.schemas)}"
        return f"{_INSTRUCTIONS}\n{tables}\n\n{_EXAMPLES}\n{feedback}Checks: {_as_json(checks)}\nAnswer:"

    def _schema(self, names: Sequence[str]) -> dict[str, Any]:
        """Narrower than `Answer`, since a server that holds a model to a schema lets it do all that the schema does."""
        schema = answer_schema(Answer)
        fields = schema["$defs"].pop("PlannedCheck")["properties"]
        table = {"table": {"enum": list(self.question.schemas)}}
        fields |= {"name": {"enum": list(names)}} | table
        schema["$defs"]["Reference"]["properties"] |= table
        keys = [["name", "table", form, "unit"] for form in _FORMS]
        forms = [
            {"properties": {key: fields[key] for key in each}, "required": each, "additionalProperties": False}
            for each in keys
        ]
        schema["properties"]["checks"] |= {"items": {"anyOf": forms}, "minItems": len(names), "maxItems": len(names)}
        return schema

    def _accept(self, planned: Sequence[PlannedCheck], names: Sequence[str]) -> list[Metric]:
        metrics, refused = self._review(planned, names)
        if refused:
            raise CheckError(_listed(refused))
        return metrics

    def _review(
        self, planned: Sequence[PlannedCheck], names: Sequence[str], is_new: bool = False
    ) -> tuple[list[Metric], dict[str, str]]:
        """The metrics, and why each other name is refused. Only a new piece is held to its prompt's words."""
        counts = Counter(piece.name for piece in planned)
        refused = {name: "There is no such check." for name in counts if name not in names}
        refused |= {name: f"It must be planned once, not {counts[name]} times." for name in names if counts[name] != 1}
        metrics = []
        for piece in planned:
            if piece.name not in refused:
                check = self._checks[piece.name]
                try:
                    metric = self._vetted(piece, check)
                    if is_new and (found := misreadings(check, piece, metric.table, self.question.schemas)):
                        raise CheckError(" ".join(found))
                    metrics.append(metric)
                except CheckError as error:
                    refused[piece.name] = str(error).partition(" Candidate functions:")[0]
        return metrics, refused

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


def _listed(refused: Mapping[str, str]) -> str:
    return "\n".join(f"{name}: {reason}" for name, reason in refused.items())


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
