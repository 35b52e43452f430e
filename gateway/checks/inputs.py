"""Opens the target that a check reads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import gateway

Target: TypeAlias = "gateway.Gateway | str | os.PathLike[str] | Mapping[str, Any]"
"""A connection, or what `gateway.connect` takes."""


def connected(target: Target, **options: Any) -> AbstractContextManager[gateway.Gateway]:
    """A caller's connection stays open. `options` are for one that is made here."""
    return nullcontext(target) if isinstance(target, gateway.Gateway) else gateway.connect(target, **options)
