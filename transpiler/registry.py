"""The function table. A function is declared once: its DuckDB names and types, its policy and its GoogleSQL."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, TypeVar

from transpiler.emit.sql import Sql
from transpiler.errors import TranspilationError
from transpiler.types import Family, Type

Translation = Callable[..., Sql]
_T = TypeVar("_T", bound=Translation)
Accepts = Type | Family
Kind = Literal["scalar", "aggregate", "window"]


@dataclass(frozen=True)
class Overload:
    parameters: tuple[Family, ...]
    rest: Family | None
    translate: Translation
    required: int
    wants_type: bool
    """Whether the translation takes the keyword `returns`, DuckDB's result type."""
    handles_null: bool
    """Otherwise a scalar is NULL if an argument is, and an aggregate skips rows whose first argument is."""
    distinct: bool = False
    """Whether an aggregate's translation sees to DISTINCT itself."""

    def accepts(self, types: Sequence[Type]) -> bool:
        if len(types) < self.required or (self.rest is None and len(types) > len(self.parameters)):
            return False
        families = (*self.parameters, *[self.rest or ()] * (len(types) - len(self.parameters)))
        return all(type_.id in family for type_, family in zip(types, families, strict=False))


@dataclass
class Function:
    name: str
    family: str
    kind: Kind = "scalar"
    aliases: list[str] = field(default_factory=list)
    overloads: list[Overload] = field(default_factory=list)
    strict: bool = False
    """Whether the strict policy allows it."""
    raises: bool = False
    """Whether it fails on ordinary values, so that it must not run on rows that the query had excluded."""
    folds: bool = True
    """Whether DuckDB evaluates it here when its arguments are constants."""
    total: bool = False
    """Whether it is NULL only if an argument is."""
    reads_clock: bool = False
    macro: bool = False
    order: Literal["ignored", "optional", "ties", "required"] = "ignored"
    """How much an aggregate's answer follows the order of its rows."""


FUNCTIONS: dict[str, Function] = {}
"""By every name, aliases included."""
REFUSED: dict[str, tuple[str, str | None]] = {}
CASTS: list[tuple[Family, Family, Translation]] = []
_PLAINER = {"FLOAT": "DOUBLE", "TIMESTAMP_NS": "TIMESTAMP", "TIMESTAMPTZ_NS": "TIMESTAMPTZ"}


def _family(accepts: Accepts) -> Family:
    return frozenset({accepts.id}) if isinstance(accepts, Type) else accepts


def _declare(names: str | Sequence[str], module: str, **traits: Any) -> Function:
    """`names` are one function's name and aliases. Declaring it again adds to it."""
    name, *aliases = names.split() if isinstance(names, str) else names
    function = FUNCTIONS.setdefault(name, Function(name, module.rpartition(".")[2]))
    for alias in aliases:
        if FUNCTIONS.setdefault(alias, function) is not function:
            raise ValueError(f"{alias} is declared as two functions")
        function.aliases += [alias] * (alias not in function.aliases)
    for trait, value in traits.items():
        if value != getattr(Function, trait):
            setattr(function, trait, value)
    return function


def _overloading(
    names: str | Sequence[str], accepts: Sequence[Accepts], rest: Accepts | None, modes: dict[str, bool], **traits: Any
) -> Callable[[_T], _T]:
    def register(translate: _T) -> _T:
        code = translate.__code__
        overload = Overload(
            tuple(map(_family, accepts)),
            None if rest is None else _family(rest),
            translate,
            required=len(accepts) - len(translate.__defaults__ or ()),
            wants_type="returns" in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount],
            **modes,
        )
        _declare(names, translate.__module__, **traits).overloads.append(overload)
        return translate

    return register


def scalar(
    names: str | Sequence[str],
    *accepts: Accepts,
    rest: Accepts | None = None,
    strict: bool = False,
    handles_null: bool = False,
    raises: bool = False,
    folds: bool = True,
) -> Callable[[_T], _T]:
    """Declares `translate(*values)`. A parameter with a default is optional; the first overload that fits is used.

    The result must have exactly the storage type of DuckDB's result. Use an argument as often as needed.
    """
    modes = {"handles_null": handles_null}
    return _overloading(names, accepts, rest, modes, strict=strict, raises=raises, folds=folds)


def aggregate(
    names: str,
    *accepts: Accepts,
    strict: bool = False,
    handles_null: bool = False,
    distinct: bool = False,
    order: Literal["ignored", "optional", "ties", "required"] = "ignored",
) -> Callable[[_T], _T]:
    """Declares `translate(rows, *values)`. What it does not see to itself runs over an array of the rows."""
    modes = {"handles_null": handles_null, "distinct": distinct}
    return _overloading(names, accepts, None, modes, kind="aggregate", strict=strict, order=order)


def window(names: str, *accepts: Accepts, order: Literal["ignored", "required"]) -> Callable[[_T], _T]:
    """Declares `translate(over, *values)`."""
    return _overloading(names, accepts, None, {"handles_null": True}, kind="window", order=order)


def casts(source: Accepts, target: Accepts) -> Callable[[_T], _T]:
    """Declares `translate(value, target_type, safe)`, where `safe` is TRY_CAST."""

    def register(translate: _T) -> _T:
        CASTS.append((_family(source), _family(target), translate))
        return translate

    return register


def resolved(names: str, module: str, *, strict: bool = False, reads_clock: bool = False) -> None:
    """Functions that need no GoogleSQL: DuckDB rewrites them, or evaluates them here as constants."""
    for name in names.split():
        _declare(name, module, strict=strict, reads_clock=reads_clock)


def macros(names: str, module: str, *, reads_clock: bool = False) -> None:
    """DuckDB's macros that expand to declared functions."""
    for name in names.split():
        _declare(name, module, macro=True, reads_clock=reads_clock)


def total(names: str) -> None:
    """Declared functions that are NULL only if an argument is, so that a list of their results may be returned."""
    for name in names.split():
        FUNCTIONS[name].total = True


def refuse(names: str, reason: str, hint: str | None = None) -> None:
    REFUSED.update(dict.fromkeys(names.split(), (reason, hint)))


def find(name: str) -> Function:
    if function := FUNCTIONS.get(name):
        return function
    reason, hint = REFUSED.get(name, ("It has no translation that is proven to give DuckDB's answer.", None))
    raise TranspilationError(name, reason, hint=hint)


@lru_cache(maxsize=4096)
def find_overload(name: str, types: tuple[Type, ...]) -> Overload:
    for overload in find(name).overloads:
        if overload.accepts(types):
            return overload
    reason = f"For ({', '.join(map(str, types))}) it has no translation that is proven to give DuckDB's answer."
    hints = (f"cast the {type_} to {_PLAINER[type_.id]} first" for type_ in types if type_.id in _PLAINER)
    reason, hint = REFUSED.get(name, (reason, next(hints, None)))
    raise TranspilationError(name, reason, hint=hint)
