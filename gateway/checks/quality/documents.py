"""YAML in, a validated model out, with errors that name the line."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

_MAX_DEPTH = 20
_MAX_VALUES = 1_000_000
_MAX_PROBLEMS_SHOWN = 5
_NULLS = ("", "~", "null")

_Document = TypeVar("_Document", bound=BaseModel)


def parse_document(text: str, model: type[_Document]) -> _Document:
    """Raises ValueError. Scalars stay text until their use is known: to YAML, `NO` is false and `010` is 8."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{place}invalid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"invalid YAML: {error}") from error
    if not isinstance(root, yaml.MappingNode):
        raise ValueError(f"expected the keys {', '.join(model.model_fields)}")
    try:
        return model.model_validate(_Reader().read(root))
    except ValidationError as error:
        raise ValueError(describe_problems(error, model, root)) from error


def describe_problems(error: ValidationError, model: type[BaseModel], root: yaml.Node | None = None) -> str:
    problems = []
    for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]:
        path, message = problem["loc"], problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(path[-1]).lower(), _known_keys(model), n=1)
            message = "unknown key" + (f"; did you mean `{close[0]}`?" if close else "")
        elif problem["type"] == "model_type":
            message = "expected keys with values, as in {above: 10}"
        line = f"line {_line_of(root, path)}: " if root and path else ""
        problems.append(f"{line}{'.'.join(map(str, path))}{': ' if path else ''}{message}")
    return "\n".join(problems)


def _known_keys(model: type[BaseModel]) -> list[str]:
    keys = list(model.model_fields)
    pending = [field.annotation for field in model.model_fields.values()]
    while pending:
        annotation = pending.pop()
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            keys += _known_keys(annotation)
        pending += getattr(annotation, "__args__", ())
    return keys


def _line_of(node: yaml.Node, path: Sequence[int | str]) -> int:
    for step in path:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == step), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
    return int(node.start_mark.line) + 1


class _Reader:
    """Builds plain values, and counts them, since aliases can make a small file enormous."""

    def __init__(self) -> None:
        self._values = 0

    def read(self, node: yaml.Node, depth: int = 0) -> Any:
        self._values += 1
        if depth > _MAX_DEPTH or self._values > _MAX_VALUES:
            raise _problem(node, f"more than {_MAX_DEPTH} levels or {_MAX_VALUES:,} values")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, depth + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem(key, "a key must be text; put a value that holds { or [ in quotes")
            if key.value in mapping:
                raise _problem(key, f"`{key.value}` is given twice")
            mapping[key.value] = self.read(value, depth + 1)
        return {**mapping.pop("<<"), **mapping} if isinstance(mapping.get("<<"), Mapping) else mapping


def _problem(node: yaml.Node, message: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {message}")
