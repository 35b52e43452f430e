"""Reads YAML into a model, and says on which line it is wrong."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from gateway.checks.repeats import first_repeat
from gateway.core.errors import BadInputError

Place = tuple[str | int, ...]
MAX_YAML_VALUES = 1_000_000
"""With aliases expanded, since a short file can stand for billions."""
_MAX_PROBLEMS_SHOWN = 5
_Model = TypeVar("_Model", bound=BaseModel)


class TextLoader(yaml.SafeLoader):
    """Scalars stay text until their use is known: to YAML, `NO` is false and `010` is 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [("tag:yaml.org,2002:null", re.compile(r"(~|null|)\Z")), ("tag:yaml.org,2002:merge", re.compile(r"<<\Z"))]
    }


class Document:
    """A YAML file's values, and where each stands. `origin` names it in errors, which are of `error_type`."""

    def __init__(
        self,
        text: str | bytes,
        origin: str,
        error_type: Callable[[str], Exception] = BadInputError,
        loader_type: type[yaml.SafeLoader] = yaml.SafeLoader,
    ) -> None:
        self._origin, self._error_type = origin, error_type
        try:
            loader = loader_type(text)
            self._root = loader.get_single_node()
            self._values = loader.construct_document(_checked(self._root)) if self._root else None
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise error_type(f"{origin}{line}: {', '.join(filter(None, (error.context, error.problem)))}") from None
        except (yaml.YAMLError, ValueError, KeyError, AttributeError, RecursionError) as error:  # or a misused !!tag
            raise error_type(f"{origin}: unreadable YAML: {' '.join(str(error).split())}") from None

    def as_model(self, model: type[_Model]) -> _Model:
        if not isinstance(self._values, dict):
            keys = ", ".join(field.alias or name for name, field in model.model_fields.items())
            raise self._error_type(f"{self._origin}: expected a YAML mapping with keys among {keys}")
        try:
            return model.model_validate(self._values)
        except ValidationError as error:
            raise self._error_type("\n".join(self.locate(*each) for each in _problems(error, model))) from None

    def locate(self, place: Place, reason: str) -> str:
        """The reason, after the line of the deepest part of `place` that the document has."""
        node, line = self._root, ""
        for step in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = marked = node.value[step]
            elif isinstance(node, yaml.MappingNode) and (
                pairs := [each for each in node.value if each[0].value == step]
            ):
                marked, node = pairs[-1]  # merged keys come first, and lose
            else:
                break
            line = f", line {marked.start_mark.line + 1}"
        return f"{self._origin}{line}: {at_place(place, reason)}"


def at_place(place: Place, reason: str) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return f"{path.removeprefix('.')}: {reason}" if path else reason


def describe_problems(error: ValidationError, model: type[BaseModel]) -> str:
    """For values that came from no file."""
    return "\n".join(at_place(*each) for each in _problems(error, model))


def _problems(error: ValidationError, model: type[BaseModel]) -> Sequence[tuple[Place, str]]:
    problems = []
    # A misspelt key is both unknown and missing; the unknown one has the line.
    for problem in sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")[:_MAX_PROBLEMS_SHOWN]:
        place, reason = problem["loc"], problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(place[-1]).lower(), _known_keys(model), n=1)
            reason = "unknown key" + (f"; did you mean `{close[0]}`?" if close and close[0] != place[-1] else "")
        elif problem["type"] == "model_type":
            reason = "expected keys with values, as in {key: value}"
        problems.append((place, reason))
    return problems


def _known_keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields.items()
        return [key for name, field in fields for key in (field.alias or name, *_known_keys(field.annotation))]
    return [key for argument in get_args(annotation) for key in _known_keys(argument)]


def _checked(root: yaml.Node) -> yaml.Node:
    """Refuses a repeated key, whose first value YAML would silently drop, and runaway aliases."""
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        count += len(node.value)
        if count > MAX_YAML_VALUES:
            raise _refusal(node, f"more than {MAX_YAML_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
            continue
        keys = [key for key, _ in node.value if key.value != "<<"]
        if nested := [key for key in keys if not isinstance(key, yaml.ScalarNode)]:
            raise _refusal(nested[0], "a key must be text; put a value that holds { or [ in quotes")
        if (repeat := first_repeat(key.value for key in keys)) is not None:
            raise _refusal(keys[repeat], f"the key {keys[repeat].value!r} is repeated")
        pending.extend(value for _, value in node.value)
    return root


def _refusal(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
