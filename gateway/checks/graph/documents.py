"""What ontologies and bindings share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pydantic

from gateway.checks.documents import Document, Place, at_place
from gateway.checks.graph.errors import GraphInputError


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", validate_by_name=True)


SectionT = TypeVar("SectionT", bound=Section)


class BrokenRuleError(GraphInputError):
    """A well-formed document breaks a rule at `place`."""

    def __init__(self, place: Place, reason: str) -> None:
        super().__init__(place, reason)
        self.place = place
        self.reason = reason

    def __str__(self) -> str:
        return at_place(self.place, self.reason)


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise GraphInputError(f"{path}: {error.strerror}") from None


def parse(text: str | bytes, origin: str, model: type[SectionT], check: Callable[[SectionT], None]) -> SectionT:
    """The document as `model`, once `check` has passed it."""
    document = Document(text, origin, GraphInputError)
    parsed = document.as_model(model)
    try:
        check(parsed)
    except BrokenRuleError as error:
        raise GraphInputError(document.locate(error.place, error.reason)) from None
    return parsed
