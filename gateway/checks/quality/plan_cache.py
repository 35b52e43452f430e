"""What a model writes for a set of prompts, and where that is kept."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Protocol, Self

import yaml
from pydantic import BeforeValidator, Field, model_validator

from gateway.checks.quality.suite import Name, Names, Reference, Strict, Text
from gateway.checks.quality.thresholds import Unit
from gateway.core.documents import make_folder, read_text, write_text


class PlannedCheck(Strict):
    """How to measure one prompt. Give exactly one of rows_where, metric, unique and references."""

    name: Name
    table: Name
    rows_where: Text | None = None
    metric: Text | None = None
    unique: Names | None = None
    references: Reference | None = None
    unit: Unit

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.rows_where, self.metric, self.unique, self.references))) != 1:
            raise ValueError("give exactly one of rows_where, metric, unique, references")
        if self.unit == "seconds" and not self.metric:
            raise ValueError("rows are not counted in seconds")
        return self


class Answer(Strict):
    checks: list[PlannedCheck]


class Prompt(Strict):
    text: Text
    table: Name | None = None


class Question(Strict):
    """All that a plan depends on, and all of the user's that the model sees."""

    prompt_version: Text | None = None
    prompts: dict[str, Prompt]
    schemas: dict[str, dict[str, str]]

    @property
    def key(self) -> str:
        digest = hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()
        version = re.sub(r"\W", "_", self.prompt_version or "", flags=re.ASCII)[:40]
        return "_".join(filter(None, ("dq_plan", version, digest[:16])))

    def shared_prompts(self, other: Question) -> list[str]:
        """The names of those that both ask, of the same tables."""
        tables = self.schemas.keys() & other.schemas.keys()
        if self.prompt_version != other.prompt_version or any(self.schemas[t] != other.schemas[t] for t in tables):
            return []
        return [name for name, prompt in self.prompts.items() if tables and other.prompts.get(name) == prompt]


class StoredPlan(Strict):
    format: Annotated[Literal["1"], BeforeValidator(str)]
    checks: list[PlannedCheck]
    question: Question = Field(alias="planned_for")
    based_on: list[str] | None = None
    """The earlier plans whose checks it took over, and so replaces."""

    def to_yaml(self) -> str:
        document = self.model_dump(exclude_none=True, by_alias=True) | {"format": 1}
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=2**20)


class PlanCache(Protocol):
    """One that also has `stored_keys()` lets a plan outlive changes to the other prompts of its suite."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, plan: str) -> None: ...

    def location(self, key: str) -> str:
        """Where a person finds the plan."""
        ...


class PlanFolder:
    """One YAML file for each plan."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)

    def get(self, key: str) -> str | None:
        return read_text(self.location(key)) if os.path.exists(self.location(key)) else None

    def put(self, key: str, plan: str) -> None:
        make_folder(self._folder)
        write_text(self.location(key), plan)

    def location(self, key: str) -> str:
        return str(self._folder / f"{key}.yaml")

    def stored_keys(self) -> Iterable[str]:
        return sorted(path.stem for path in self._folder.glob("dq_plan_*.yaml"))
