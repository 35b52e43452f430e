"""Reads YAML into a model, and says on which line it is wrong."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

import pydantic
import yaml

from gateway.checks.graph.errors import GraphInputError

Place = tuple[str | int, ...]
MAX_YAML_VALUES = 1_000_000
"""With aliases expanded, since a short file can stand for billions."""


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
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place)
        return f"{path.removeprefix('.')}: {self.reason}" if path else self.reason


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise GraphInputError(f"{path}: {error.strerror}") from None


def parse(text: str | bytes, origin: str, model: type[SectionT], check: Callable[[SectionT], None]) -> SectionT:
    """The document as `model`, once `check` has passed it."""
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise GraphInputError(f"{origin}: expected a YAML mapping that describes the {model.__name__.lower()}")
        _check_tree(root)
        data = loader.construct_document(root)
    except GraphInputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise GraphInputError(f"{origin}{line}: {', '.join(filter(None, (error.context, error.problem)))}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise GraphInputError(f"{origin}: unreadable YAML: {' '.join(str(error).split())}") from None
    try:
        document = _validated(model, data)
        check(document)
    except BrokenRuleError as error:
        raise GraphInputError(f"{origin}, line {_line_of(root, error.place)}: {error}") from None
    return document


def first_repeat(values: Iterable[Hashable]) -> int | None:
    """The index of the first value that equals an earlier one."""
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            return index
        seen.add(value)
    return None


def _validated(model: type[SectionT], data: object) -> SectionT:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        # A misspelt key is both unknown and missing; the unknown one has the line.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        reason = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise BrokenRuleError(problem["loc"], reason) from None


def _check_tree(root: yaml.Node) -> None:
    """Refuses a repeated key, whose first value YAML would silently drop, and runaway aliases."""
    pending = [root]
    count = 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        count += len(node.value)
        if count > MAX_YAML_VALUES:
            raise yaml.MarkedYAMLError(problem=f"more than {MAX_YAML_VALUES:,} values", problem_mark=node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
            continue
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        if (repeat := first_repeat(key.value for key in keys)) is not None:
            key = keys[repeat]
            raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
        pending.extend(child for pair in node.value for child in pair)


def _line_of(node: yaml.Node, place: Place) -> int:
    """The line of the deepest part of `place` that the document has."""
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == step]):
            key, node = pairs[0]
            line = key.start_mark.line
        else:
            break
    return int(line) + 1
