"""Suites of checks, as YAML files or Python objects."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from gateway.checks.documents import Document, TextLoader, describe_problems
from gateway.checks.quality.errors import CheckError, SuiteError
from gateway.checks.quality.thresholds import (
    LimitUnit,
    Quantity,
    Threshold,
    Unit,
    counting_unit,
    require_crossable,
    require_unit,
)
from gateway.core.documents import read_text
from gateway.core.names import folded, parse_name

MAX_CHECKS = 2000

Validator = Callable[[Any], object]
"""Takes a check's value and returns True for a pass, False for a failure."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, StringConstraints(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(lambda one: [one] if isinstance(one, str) else one), Field(min_length=1)]

SERIES = ("gap", "sequence", "increasing", "jump", "stale")
_ASSERTIONS = (
    *("condition", "not_null", "unique", "range", "accepted_values", "pattern", "references"),
    *("sequence", "increasing", "schema"),
)
_DURATIONS = ("freshness", "gap", "stale")
_KINDS = ("prompt", "metric", "row_count", *_DURATIONS, "jump", *_ASSERTIONS)
_Columns = Annotated[
    dict[Name, Text | None],
    BeforeValidator(lambda names: dict.fromkeys(map(str, names)) if isinstance(names, list) else names),
    Field(min_length=1),
]


class Strict(BaseModel):
    """A misspelt key would switch a check off, so none is let through."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Range(Strict):
    column: Name
    min: Any = None
    max: Any = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        return self


class AcceptedValues(Strict):
    column: Name
    values: list[Any]

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        # NULL is accepted anyway, and would make NOT IN true of no row.
        self.values = [value for value in self.values if value is not None]
        if any(isinstance(value, list | dict) for value in self.values):
            raise ValueError("`values` must be a list of single values")
        if not self.values:
            raise ValueError("`values` is empty")
        return self


class Pattern(Strict):
    column: Name
    regex: Name


class Reference(Strict):
    column: Names
    table: Name
    to: Names | None = None
    where: Text | None = None
    """Picks the rows of `table` to look in."""

    @model_validator(mode="after")
    def _pairs_its_columns(self) -> Self:
        if self.to and len(self.to) != len(self.column):
            raise ValueError("`column` and `to` differ in length")
        return self


class Ordered(Strict):
    column: Name
    order: Names


class Check(Strict):
    """One thing to measure, given by exactly one of the fields from `prompt` to `schema`, and its limits."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: Text = ""
    table: Name | None = None
    where: Text | None = None
    by: Names | None = None

    prompt: Text | None = None
    metric: Text | None = None
    row_count: bool = False
    freshness: Name | None = None
    condition: Text | None = None
    not_null: Names | None = None
    unique: Names | None = None
    range: Range | None = None
    accepted_values: AcceptedValues | None = None
    pattern: Pattern | None = None
    references: Reference | None = None
    gap: Name | None = None
    sequence: Name | None = None
    increasing: Ordered | None = None
    jump: Ordered | None = None
    stale: Ordered | None = None
    expected_schema: _Columns | None = Field(default=None, alias="schema")

    unit: Unit | None = None
    warn: Threshold | None = None
    fail: Threshold | None = None
    validator: Validator | None = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if len(kinds := self._kinds) != 1:
            raise ValueError(f"give exactly one of {', '.join(kinds or _KINDS)}")
        for level in self.model_fields_set & {"warn", "fail"}:
            if getattr(self, level) is None:
                raise ValueError(f"`{level}` is empty: give it limits or leave it out")
        if self.unit and self.kind in ("prompt", "row_count", "schema", *_DURATIONS):
            raise ValueError(f"a `{self.kind}` check takes no `unit`")
        if self.expected_schema and (self.where or self.by or self.limit_unit == "percent"):
            raise ValueError("a `schema` check reads no rows, so it takes no `where`, `by` or share")
        if len({limit.unit for limit in self.limits}) > 1:
            raise ValueError(f"the limits {' and '.join(map(str, self.limits))} have different units")
        if not self.prompt:
            self._check_units()
        self.name = self.name or self._default_name()
        return self

    def _check_units(self) -> None:
        if self.is_assertion and self.unit == "seconds":
            raise ValueError("rows are not counted in seconds")
        if self.jump and self.unit in ("number", "seconds"):
            raise ValueError("a `jump` is a `percent` or a `fraction`")
        if self.metric and not self.unit and self.limit_unit in ("percent", "seconds"):
            units = "percent` (0 to 100) or `unit: fraction` (0 to 1)" if self.limit_unit == "percent" else "seconds`"
            raise ValueError(f"the limit {self.limits[0]} needs to know what the metric gives: add `unit: {units}")
        is_count = re.fullmatch(r"count\s*\([^()]*\)", self.metric or "", re.IGNORECASE)
        try:
            is_clear = self.unit or self.kind in ("gap", "stale")  # beside its unit, a bare limit is in that unit
            if not (is_clear and self.limit_unit == "number"):
                require_unit(self.measured_unit, self.limit_unit)
            if is_count or not (self.metric or self.freshness):
                require_crossable(self.levels, self.measured_unit, self.is_assertion and not self.sequence)
        except CheckError as error:
            raise ValueError(str(error)) from error

    def _default_name(self) -> str:
        if self.kind in ("prompt", "metric", "condition"):
            raise ValueError(f"a `{self.kind}` check needs a `name`")
        argument = [] if self.row_count or self.expected_schema else getattr(self, self.kind)
        columns = getattr(argument, "column", argument)
        prefix = [self.table] if self.table else []
        return "_".join([*prefix, *([columns] if isinstance(columns, str) else columns), self.kind])

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind in _KINDS if getattr(self, "expected_schema" if kind == "schema" else kind)]

    @property
    def kind(self) -> str:
        return self._kinds[0]

    @property
    def levels(self) -> dict[Literal["fail", "warn"], Threshold]:
        given: dict[Literal["fail", "warn"], Threshold | None] = {"fail": self.fail, "warn": self.warn}
        return {status: level for status, level in given.items() if level}

    @property
    def is_assertion(self) -> bool:
        """Whether it counts the rows that break a rule. With no limit or validator, one such row fails it."""
        return self.kind in _ASSERTIONS

    @property
    def limits(self) -> list[Quantity]:
        """The limits whose unit matters: a bare 0 is the same in all of them."""
        levels = reversed(self.levels.values())
        return [limit for level in levels for limit in level.limits if limit.amount or limit.unit != "number"]

    @property
    def limit_unit(self) -> LimitUnit | None:
        return next((limit.unit for limit in self.limits), None)

    @property
    def measured_unit(self) -> Unit:
        """Of a declared check. That of a prompt is in its plan."""
        if self.is_assertion:
            return counting_unit(self.unit, self.limit_unit)
        return "seconds" if self.kind in _DURATIONS else self.unit or ("percent" if self.jump else "number")


class Suite(Strict):
    table: Name | None = None
    """The table of each check that names none."""
    tables: list[Name] = []
    """Further tables that prompts may speak of."""
    filter: Text | dict[Name, Text] | None = None
    """A condition that picks the rows of `table` to check, or one condition for each table."""
    views: dict[Annotated[str, StringConstraints(pattern=r"^\w+$")], Text] = {}
    """SELECTs that checks, and the views below them, can use as tables."""
    checks: list[Check] = Field(default=[], max_length=MAX_CHECKS)
    prompts: dict[Text, Text] = Field(default={}, max_length=MAX_CHECKS)
    """Short for checks that have only a name and a prompt."""
    prompt_version: Text | None = None
    """Change it to have the model plan the same prompts again."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        checks = self.all_checks
        if not checks:
            raise ValueError("the suite has no `checks`")
        name, count = Counter(check.name.lower() for check in checks).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} checks are named {name!r}: give each a `name` of its own")
        for check in checks:
            if not (check.table or self.table or (check.prompt and self.tables)):
                raise ValueError(f"check {check.name!r} has no table: set `table` on it or on the suite")
        if isinstance(self.filter, str) and not self.table:
            raise ValueError("`filter` applies to the suite's `table`: set one, or map each table to its filter")
        if len(set(map(folded, self.views))) < len(self.views):
            raise ValueError("two `views` have the same name")
        if isinstance(self.filter, dict) and len(self.filters) < len(self.filter):
            raise ValueError("`filter` names a table twice")
        read = [*(check.references.table for check in checks if check.references), *self.checked_tables]
        read += self.tables if any(check.prompt for check in checks) else ()
        if strangers := self.filters.keys() - set(map(table_key, read)):
            raise ValueError(f"`filter` names {min(strangers)!r}, which is no table of this suite's checks")
        return self

    @property
    def all_checks(self) -> list[Check]:
        return [*self.checks, *(Check(name=name, prompt=prompt) for name, prompt in self.prompts.items())]

    @property
    def checked_tables(self) -> list[str]:
        names = [check.table or self.table for check in self.all_checks]
        return list(dict.fromkeys(name for name in names if name))

    @property
    def filters(self) -> Mapping[str, str]:
        """By `table_key`."""
        filters = {self.table or "": self.filter} if isinstance(self.filter, str) else self.filter or {}
        return {table_key(table): condition for table, condition in filters.items()}


def table_key(name: str) -> str:
    """What all spellings of a table's name share."""
    return folded(parse_name(name))


def load_suite(source: Suite | Mapping[str, Any] | str | os.PathLike[str], filter: str | None = None) -> Suite:
    """From a YAML or JSON file or a dict. `filter` replaces that of the suite's table. Raises `SuiteError`."""
    if isinstance(source, str | os.PathLike):
        source = Document(read_text(source), str(source), SuiteError, TextLoader).as_model(Suite)
    elif not isinstance(source, Suite | Mapping):
        raise SuiteError(f"A suite is a path, a dict or a Suite, not a {type(source).__name__}.")
    try:
        suite = Suite.model_validate(source)
        if filter is None:
            return suite
        filters = {**suite.filters, table_key(suite.table): filter} if suite.table else filter
        return Suite.model_validate({**dict(suite), "filter": filters})
    except ValidationError as error:
        raise SuiteError(describe_problems(error, Suite)) from error
