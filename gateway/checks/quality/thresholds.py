"""Declared limits, with explicit units."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, model_validator

from gateway.checks.quality.errors import CheckError

Unit = Literal["number", "percent", "fraction", "seconds"]
"""What a metric's value counts. `percent` runs from 0 to 100, `fraction` from 0 to 1."""

LimitUnit = Literal["number", "percent", "seconds"]
Number = int | float | Decimal

_MEANING = {"number": "a plain number", "percent": "a share", "fraction": "a share", "seconds": "a duration"}
_EXAMPLE = {"number": "10", "percent": "5%", "fraction": "5%", "seconds": "90s or 2h"}
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(%|[a-z]*)")
_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        Decimal("0.001"): "ms",
        Decimal(1): "s sec second seconds",
        Decimal(60): "m min minute minutes",
        Decimal(3600): "h hour hours",
        Decimal(86400): "d day days",
    }.items()
    for spelling in spellings.split()
}


@dataclass(frozen=True)
class Quantity:
    amount: Decimal
    unit: LimitUnit
    text: str

    @classmethod
    def parse(cls, value: Any) -> Quantity:
        text = f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value).strip()
        if match := _QUANTITY.fullmatch(text):
            amount, suffix = Decimal(match[1]), match[2]
            if suffix in _SECONDS:
                return cls(amount * _SECONDS[suffix], "seconds", text)
            if suffix in ("", "%"):
                return cls(amount, "percent" if suffix else "number", text)
        raise ValueError(f"{text!r} is no limit: write a number (10, 0.5), a share (5%) or a duration (90s, 2h, 1d)")

    def __str__(self) -> str:
        return self.text

    def comparable_with(self, value: Number, unit: Unit) -> Number:
        amount = self.amount / 100 if (self.unit, unit) == ("percent", "fraction") else self.amount
        # The float 0.07 lies just above the decimal 0.07, and must not count as above it.
        return float(amount) if isinstance(value, float) else amount


_Limit = Annotated[Quantity, PlainValidator(Quantity.parse), PlainSerializer(str)]


class Threshold(BaseModel):
    """Crossed by a value strictly above `above` or strictly below `below`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    above: _Limit | None = None
    below: _Limit | None = None

    @model_validator(mode="after")
    def _can_be_met_and_crossed(self) -> Self:
        if not self.limits:
            raise ValueError("give `above`, `below` or both")
        if self.above and self.below and self.above.unit == self.below.unit and self.below.amount > self.above.amount:
            raise ValueError(f"every value is above {self.above} or below {self.below}: swap them")
        return self

    @property
    def limits(self) -> list[Quantity]:
        return [limit for limit in (self.above, self.below) if limit]

    def crossing(self, value: Number, unit: Unit) -> str | None:
        """Says which limit the value crosses, if any."""
        if self.above and value > self.above.comparable_with(value, unit):
            return f"above {self.above}"
        if self.below and value < self.below.comparable_with(value, unit):
            return f"below {self.below}"
        return None

    def crossing_sql(self, value: str, unit: Unit, above_only: bool = False) -> str:
        """`crossing` as a condition, to the precision of a float."""
        sides = ((">", self.above), ("<", None if above_only else self.below))
        return " OR ".join(
            f"CAST({value} AS DOUBLE) {operator} CAST('{limit.comparable_with(0.0, unit)}' AS DOUBLE)"
            for operator, limit in sides
            if limit
        )


NO_ROW = Threshold.model_validate({"above": 0})
"""What fails a rule that has no limit or validator."""


def require_crossable(levels: Mapping[Any, Threshold], unit: Unit, counts_rows: bool) -> None:
    """For a value that is never negative, or that `counts_rows` and so as a share is at most the whole."""
    whole = {"percent": 100, "fraction": 1}.get(unit, float("inf")) if counts_rows else float("inf")
    for name, level in levels.items():
        if not (level.crossing(0, unit) or level.crossing(whole, unit)):
            advice = "a value equal to a limit passes, so `below: 1` catches 0" if level.below else "lower it"
            raise CheckError(f"No value can cross the limit of `{name}`: {advice}.")


def counting_unit(unit: Unit | None, limit_unit: LimitUnit | None) -> Unit:
    """Counted rows can be given in any unit, so a limit in percent turns a plain count into a share."""
    return "percent" if limit_unit == "percent" and unit in (None, "number") else unit or "number"


def require_unit(unit: Unit, limit_unit: LimitUnit | None) -> None:
    """Raises `CheckError` unless such limits can mean only one thing for a value in `unit`."""
    if limit_unit not in (None, "percent" if unit == "fraction" else unit):
        raise CheckError(f"The value is {_MEANING[unit]}, so its limits must be written like {_EXAMPLE[unit]}.")
