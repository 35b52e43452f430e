"""Plans: the data that says how one type of event becomes nodes and edges."""

from __future__ import annotations

import json
import keyword
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, LiteralString, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from gateway.checks.repeats import unique_keys
from gateway.core.errors import BadInputError
from gateway.extractors.casts import CastName

MAX_PLAN_BYTES = 1_000_000

_PYDANTIC_CODES = {
    "json_invalid": "invalid_json",
    "extra_forbidden": "unknown_field",
    "missing": "missing_required_field",
    "string_too_short": "empty_string",
    "too_short": "empty_path",
    "literal_error": "invalid_plan",
}


class PlanParseError(BadInputError):
    """The first thing wrong with a plan: a stable `code`, the `path` to it, and a `message`."""

    def __init__(self, code: str, path: str, message: str) -> None:
        super().__init__(f"{code} at {path or 'the top of the plan'}: {message}")
        self.code, self.path, self.message = code, path, message


def _problem(code: LiteralString, message: str, *below: str | int) -> PydanticCustomError:
    return PydanticCustomError(code, "{message}", {"message": message, "below": below})


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise _problem("invalid_identifier", f"{name!r} must be letters, digits and underscores")
    return name


def _require_unique_names(**groups: Iterable[FieldMapping]) -> None:
    seen: set[str] = set()
    for group, fields in groups.items():
        for index, field in enumerate(fields):
            if (name := field.property_name) in seen:
                raise _problem("duplicate_property_name", f"{name!r} is given twice", group, index, "property_name")
            seen.add(name)


Text = Annotated[str, Field(min_length=1)]
Identifier = Annotated[Text, AfterValidator(_identifier)]
SourcePath = Annotated[tuple[Text, ...], Field(min_length=1)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FieldMapping(_Part):
    """One property. Its value is at `source_path` in the event, or is `constant`."""

    property_name: Identifier
    source_path: SourcePath | None = None
    constant: str | bool | int | float | None = None
    cast: CastName | None = None
    required: bool = Field(default=False, description="If the event lacks the value, the fallback is asked for it.")
    skip_null: bool = Field(default=False, description="Treat null as absent. Otherwise null fails validation.")
    column: Text | None = Field(default=None, description="For a key, its name in node ids. The compiler fills it.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.source_path is None and self.constant is None:
            raise _problem("missing_required_field", "give source_path or constant", "source_path")
        if self.source_path is not None and self.constant is not None:
            raise _problem("invalid_plan", "give source_path or constant, not both", "constant")
        return self


class NodePlan(_Part):
    """One node. It is left out, with its edges, when the event lacks one of its keys."""

    entity_name: Identifier
    key_fields: tuple[FieldMapping, ...]
    property_fields: tuple[FieldMapping, ...] = ()
    alias: Identifier | None = Field(default=None, description="What edges call this node; by default its entity.")
    external: bool = Field(default=False, description="Another event makes this node; here edges only point to it.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.key_fields:
            raise _problem("invalid_plan", "a node needs at least one key", "key_fields")
        if self.external and self.property_fields:
            raise _problem("invalid_plan", "an external node has keys only", "property_fields")
        _require_unique_names(key_fields=self.key_fields, property_fields=self.property_fields)
        return self


class IdPart(_Part):
    """A piece of an edge's id: the value at `source_path`, or the text `constant`."""

    source_path: SourcePath | None = None
    constant: Text | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.source_path is None) == (self.constant is None):
            raise _problem("invalid_plan", "give either source_path or constant")
        return self


class EdgePlan(_Part):
    """One edge between two of the plan's nodes, each named by its alias."""

    relationship_name: Identifier
    from_node: Identifier
    to_node: Identifier
    property_fields: tuple[FieldMapping, ...] = ()
    edge_id: tuple[IdPart, ...] = Field(
        default=(), description="Pieces joined into the id. By default it is SESSION:RELATIONSHIP:FROM_KEYS->TO_KEYS."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _require_unique_names(property_fields=self.property_fields)
        return self


class SpanHandling(_Part):
    """The event's span is partly handled if the value at `partial_when_path` is truthy, and otherwise fully."""

    span_id_path: SourcePath = ("span_id",)
    partial_when_path: SourcePath | None = None


class ExtractorPlan(_Part):
    """Give `nodes` and `edges`; or, for one node with one key, `target_entity_name` and `key_field`."""

    event_type: Text
    nodes: tuple[NodePlan, ...] = ()
    edges: tuple[EdgePlan, ...] = ()
    target_entity_name: Identifier | None = None
    key_field: FieldMapping | None = None
    property_fields: tuple[FieldMapping, ...] = ()
    function_name: Identifier | None = Field(default=None, description="A label, with no effect.")
    session_id_path: SourcePath = ("session_id",)
    span_handling: SpanHandling | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if keyword.iskeyword(self.function_name or ""):
            raise _problem("invalid_identifier", f"{self.function_name!r} is a keyword", "function_name")
        if self.nodes:
            if self.target_entity_name or self.key_field or self.property_fields:
                raise _problem("invalid_plan", "with nodes, the entity and its fields go inside each node", "nodes")
        elif self.target_entity_name is None or self.key_field is None:
            missing = "key_field" if self.target_entity_name else "target_entity_name"
            raise _problem("missing_required_field", "give nodes, or target_entity_name and key_field", missing)
        else:
            _require_unique_names(key_field=[self.key_field], property_fields=self.property_fields)
        return self

    @property
    def all_nodes(self) -> tuple[NodePlan, ...]:
        """The nodes, whichever form the plan is written in."""
        if self.target_entity_name is None or self.key_field is None:
            return self.nodes
        keys = (self.key_field,)
        return (NodePlan(entity_name=self.target_entity_name, key_fields=keys, property_fields=self.property_fields),)

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON data, without its defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


PlanLike = ExtractorPlan | Mapping[str, Any] | str | bytes


def parse_plan(plan: PlanLike) -> ExtractorPlan:
    """Check a plan given as JSON text or as data. Raises `PlanParseError`."""
    if isinstance(plan, ExtractorPlan):
        return plan
    try:
        text = plan if isinstance(plan, str | bytes) else json.dumps(plan)
    except (TypeError, ValueError, RecursionError) as error:
        raise PlanParseError("invalid_json", "", str(error)) from None
    if len(text) > MAX_PLAN_BYTES:
        raise PlanParseError("invalid_plan", "", f"a plan is limited to {MAX_PLAN_BYTES:,} bytes")
    try:
        parsed = ExtractorPlan.model_validate_json(text, strict=True)
        json.loads(text, object_pairs_hook=unique_keys)
        return parsed
    except BadInputError as error:
        raise PlanParseError("invalid_json", "", str(error)) from None
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and "unknown" is the more useful to hear.
        raise _parse_error(min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")) from None


def _parse_error(problem: ErrorDetails) -> PlanParseError:
    kind, steps, message = problem["type"], problem["loc"], problem["msg"]
    if (below := problem.get("ctx", {}).get("below")) is not None:
        code, steps = kind, (*steps, *below)
    else:
        code = _PYDANTIC_CODES.get(kind, "wrong_type" if steps else "wrong_root_type")
    if steps[-2:-1] == ("constant",):  # pydantic adds the member of the union that it tried
        steps, message = steps[:-1], "a constant is text, a finite number, true or false"
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return PlanParseError(code, path.removeprefix("."), message)
