"""The shape of a Lectern dictionary. `loading` checks what a shape cannot say."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec

from gateway.core.errors import BadInputError

ValueType = Literal["string", "integer", "number", "boolean"]
Case = Literal["all", "any", "none"]
Scalar = str | int | float | bool
_NOT_EMPTY = msgspec.Meta(min_length=1)
_Text = Annotated[str, _NOT_EMPTY]


class DictionaryError(BadInputError):
    """The dictionary cannot be used. The message names the place."""


class _Closed(msgspec.Struct, rename="camel", kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A misspelt key would switch a rule off, so none is let through."""


class _Noted(_Closed, kw_only=True):
    """A part in which Lectern ignores every unknown key. Here only notes are."""

    name: Any = None
    display_name: Any = None
    description: Any = None
    comment: Any = None
    meta: Any = None

    def __post_init__(self) -> None:
        self.name = self.display_name = self.description = self.comment = self.meta = None


class _Described(_Closed, kw_only=True):
    name: _Text
    description: str | None = None
    display_name: _Text | None = None
    meta: dict[str, Any] = msgspec.field(default_factory=dict)


class Range(_Noted):
    min: int | float | None = None
    exclusive_min: int | float | None = None
    max: int | float | None = None
    exclusive_max: int | float | None = None

    @property
    def bounds(self) -> list[tuple[str, int | float]]:
        """Each bound, after the comparison that a value must pass."""
        sides = ((">=", self.min), (">", self.exclusive_min), ("<=", self.max), ("<", self.exclusive_max))
        return [(comparison, bound) for comparison, bound in sides if bound is not None]


class Match(_Noted):
    value: Scalar | list[Scalar] | None = None
    code_list: Annotated[list[str | int | float], _NOT_EMPTY] | None = None
    regex: str | list[str] | None = None
    range: Range | None = None
    count: int | float | Range | None = None
    exists: bool | None = None


class Condition(_Noted):
    fields: list[str]
    match: Match
    case: Case = "all"
    array_field_case: Case = "any"


class If(_Noted):
    conditions: list[Condition]
    case: Case = "all"


class Restriction(_Closed):
    """Either plain or conditional."""

    code_list: str | Annotated[list[str | int | float], _NOT_EMPTY] | None = None
    empty: bool | None = None
    range: Range | None = None
    regex: str | list[str] | None = None
    required: bool | None = None
    if_: If | None = msgspec.field(default=None, name="if")
    then: Restriction | list[Restriction] | None = None
    else_: Restriction | list[Restriction] | None = msgspec.field(default=None, name="else")


class Field(_Described):
    value_type: ValueType
    is_array: bool = False
    delimiter: _Text = ","
    unique: bool = False
    restrictions: Restriction | list[Restriction] | None = None


class KeyMapping(_Noted):
    local: str
    foreign: str


class ForeignKey(_Noted):
    schema: str
    mappings: Annotated[list[KeyMapping], _NOT_EMPTY]


class SchemaRestrictions(_Noted):
    unique_key: Annotated[list[str], _NOT_EMPTY] | None = None
    foreign_key: Annotated[list[ForeignKey], _NOT_EMPTY] | None = None


class Schema(_Described):
    fields: Annotated[list[Field], _NOT_EMPTY]
    restrictions: SchemaRestrictions = msgspec.field(default_factory=SchemaRestrictions)

    @property
    def positions(self) -> dict[str, int]:
        return {field.name: position for position, field in enumerate(self.fields)}


class Dictionary(_Described):
    """Made by `load_dictionary`, which replaces its references."""

    version: str
    schemas: Annotated[list[Schema], _NOT_EMPTY]
    references: dict[str, Any] | None = None

    def schema(self, name: str) -> Schema:
        for schema in self.schemas:
            if schema.name == name:
                return schema
        raise BadInputError(f"The dictionary has no schema {name!r}. It has {', '.join(s.name for s in self.schemas)}.")


def as_list(value: Any) -> list[Any]:
    """The format lets one item stand for a list of one."""
    return [] if value is None else value if isinstance(value, list) else [value]
