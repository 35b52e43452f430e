"""A connection's transpilers, one for each time zone."""

from __future__ import annotations

from typing import TYPE_CHECKING

import transpiler
from gateway.core.imports import collector_paused
from gateway.core.settings import checked

if TYPE_CHECKING:
    from gateway.engines.embedded.definitions import Definitions
    from transpiler import Policy, Transpiler


class Transpilers:
    """Each is made when a query first needs it."""

    def __init__(self, policy: str | Policy, time_zone: str, definitions: Definitions) -> None:
        self._policy = policy
        self._time_zone = time_zone
        self._definitions = definitions
        self._made: dict[str, Transpiler] = {}

    def in_zone(self, time_zone: str | None = None) -> Transpiler:
        zone = self._time_zone if time_zone is None else time_zone
        if zone not in self._made:
            checked({"time_zone": zone})
            with collector_paused():
                make = transpiler.Transpiler
            self._made.setdefault(zone, make({}, self._policy, time_zone=zone, definitions=self._definitions.values()))
        return self._made[zone]
