"""Finds what is written twice."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from gateway.core.errors import BadInputError


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """As `json.loads`' `object_pairs_hook`, it refuses a repeated key, whose first value would silently be dropped."""
    if (repeat := first_repeat(key for key, _ in pairs)) is not None:
        name = next((f" beside the name {value!r}" for key, value in pairs if key == "name"), "")
        raise BadInputError(f"the key {pairs[repeat][0]!r} is repeated{name}.")
    return dict(pairs)


def first_repeat(values: Iterable[Hashable]) -> int | None:
    """The index of the first value that equals an earlier one."""
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            return index
        seen.add(value)
    return None
